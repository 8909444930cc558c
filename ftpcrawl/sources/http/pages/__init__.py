"""Read directory indexes, with no network."""
