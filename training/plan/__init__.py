"""Decide what to train: the spec, and the rows for each purpose."""
