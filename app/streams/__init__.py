"""Score each stream's forecasts against the readings that its later windows bring."""
