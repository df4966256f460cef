"""The Slicer layer. ``panel`` shows and edits what ``state`` keeps in the scene, and starts the jobs of ``logic``."""
