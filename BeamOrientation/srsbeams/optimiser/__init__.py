"""Chooses collision-free, well-spread beams that spare the organs, on few couch positions."""
