"""The sizes past which an input is refused at once. All are well above what a clinic produces."""

MAX_PHASES = 100
MAX_FRACTIONS = 200
MAX_FILES = 200_000
MAX_TEXT_BYTES = 50_000_000
