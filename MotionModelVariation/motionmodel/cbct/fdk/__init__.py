"""Filtered backprojection of one bin. Start at ``feldkamp.py``."""
