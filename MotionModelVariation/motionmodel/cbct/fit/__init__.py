"""What an iterative fit to the projections is made of. ``pipeline/robust_fit.py`` runs it."""
