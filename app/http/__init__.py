"""Routes, keys, errors and the documents of the HTTP interface."""
