"""The versions that this server has in memory."""
