"""The largest request and answer, in whatever format."""

MAX_SERIES = 20_000
MAX_ROWS = 1_000_000
MAX_CELLS = 5_000_000
MAX_QUANTILES = 99
MAX_WINDOWS = 10_000
MAX_INPUTS = 100
# Of series that a model has not met, and of rows that a short window lacks. Each takes about 250 bytes to forecast.
MAX_UNFAMILIAR_CELLS = 500_000
# Quantiles of all the steps that a model works out, however few are wanted.
MAX_COMPUTED = 10_000_000
