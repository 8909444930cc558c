"""List, fetch, read and compare a site's files."""
