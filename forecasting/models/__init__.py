"""What turns windows of readings into forecasts. `interface.py` says what every model takes and gives."""
