"""Train, load and call forecasting models."""
