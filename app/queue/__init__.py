"""Admit requests, and compute those that are waiting together."""
