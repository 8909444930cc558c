"""Finding entries in the catalogue."""
