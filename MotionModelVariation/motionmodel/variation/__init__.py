"""How a later day's motion differs from the reference's. Motion is sampled as [phase, point, 3], exhale first."""
