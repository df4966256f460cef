"""Property tests here are seeded and quick. FUZZ_EXAMPLES asks for a longer run."""

import os

from hypothesis import settings

QUICK = settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", 40)), derandomize=True, deadline=None, database=None)
