"""Seeded, made-up heads and lesions."""
