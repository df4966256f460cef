"""The panel: one file for each of its sections. It keeps no data of its own, and redraws from the scene."""
