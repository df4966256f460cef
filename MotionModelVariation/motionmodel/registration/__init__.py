"""Deformable registration within a day, and rigid alignment between days."""
