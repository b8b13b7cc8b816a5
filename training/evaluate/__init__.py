"""Score versions on rows that they have not learned from."""
