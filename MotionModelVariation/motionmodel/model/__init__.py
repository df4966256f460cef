"""The principal components of a breathing cycle's displacement fields."""
