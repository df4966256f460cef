"""The Slicer layer over srsbeams: panel, logic and scene nodes."""
