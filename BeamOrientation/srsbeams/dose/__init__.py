"""A conformal-field dose model, for ranking beams. Not for treatment."""
