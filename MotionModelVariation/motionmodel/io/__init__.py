"""Reading inputs, and the folders that results are kept in."""
