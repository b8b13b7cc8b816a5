"""Files and requests become Readings: values on a time grid, with the names of their series."""

from forecasting.readings.options import LIST_OPTIONS, ReadOptions
from forecasting.readings.readings import MAX_CELLS, Input, Readings
from forecasting.readings.sources import place_readings, read_readings
from forecasting.readings.time.grid import TimeGrid
from forecasting.readings.time.timeline import Timeline
from forecasting.readings.writer import write_csv

__all__ = [
    "LIST_OPTIONS",
    "MAX_CELLS",
    "Input",
    "ReadOptions",
    "Readings",
    "TimeGrid",
    "Timeline",
    "place_readings",
    "read_readings",
    "write_csv",
]
