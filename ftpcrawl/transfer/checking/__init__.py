"""Check fetched files against the checksums that their server publishes."""
