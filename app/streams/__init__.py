"""Live feeds: their rows, their forecasts, and what each new reading says about those."""
