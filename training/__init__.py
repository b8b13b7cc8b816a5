"""Offline work: splits, fitting, calibration, backtests, export and promotion."""
