"""Everything that changes stored entries. Only the holder of a site's lease may call it."""
