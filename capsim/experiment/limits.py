"""The bounds of the numbers that every command and the API take."""

HIGHEST_SEED = 2**32 - 1
MOST_REPEATS = 1000
MOST_JOBS = 1024
