"""What both engines need: errors, progress, result folders, tables and the frame of a command line."""

VERSION = "0.1.0"
NOTICE = "Research software, not a medical device."
