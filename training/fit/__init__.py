"""Give a model its weights and intervals, and export it."""
