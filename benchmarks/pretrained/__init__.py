"""Chronos-2 in forecastd: its speed, its effect on other models, and its accuracy alone and in a blend."""
