"""Dose-volume figures, gamma and RMS differences between plans."""
