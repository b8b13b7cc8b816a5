"""Bytes become a table, and its columns become times and series. Imported only when a file is read."""
