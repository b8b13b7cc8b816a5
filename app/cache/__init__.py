"""Finished answers, in Redis or in the process."""
