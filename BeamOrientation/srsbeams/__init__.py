"""Beam angles for intracranial radiosurgery."""
