"""Timestamps, zones, and the grid on which rows lie."""
