"""What both engines need: errors, progress, grids, image and DICOM files, result folders, and a command line."""

VERSION = "0.2.0"
NOTICE = "Research software, not a medical device."
