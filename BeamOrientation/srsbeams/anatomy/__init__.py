"""The patient: structures as sampled solids, which organ each one is, and the head's density."""
