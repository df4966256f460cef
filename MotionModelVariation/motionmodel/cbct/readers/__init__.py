"""From the files of each kind of export to a ``Recording``. Start at ``reading.py``."""
