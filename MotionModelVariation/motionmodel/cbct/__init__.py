"""Cone-beam CT: from a scanner export to a breathing signal and sorted, reconstructed phases."""
