"""Files are fetched from their servers here."""
