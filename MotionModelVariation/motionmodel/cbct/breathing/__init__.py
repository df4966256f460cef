"""From frames, or the user's own signal, to breaths and bins. Start at ``finding.py``."""
