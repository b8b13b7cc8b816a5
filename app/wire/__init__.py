"""From the bytes of a request to a query, and from a forecast to bytes."""
