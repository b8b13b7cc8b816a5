"""The `forecastd` command: arguments in, tables out."""
