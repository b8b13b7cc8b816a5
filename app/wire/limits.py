"""The largest request and answer, in whatever format."""

MAX_SERIES = 20_000
MAX_ROWS = 1_000_000
MAX_CELLS = 5_000_000
MAX_QUANTILES = 99
MAX_WINDOWS = 10_000
MAX_INPUTS = 100
