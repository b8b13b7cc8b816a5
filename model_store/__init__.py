"""Immutable model versions and their aliases, in a folder or on S3."""
