"""A simulated patient whose motion is known."""
