"""Search the catalogue, and add up what it holds."""
