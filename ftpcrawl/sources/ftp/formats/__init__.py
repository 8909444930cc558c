"""Directory listings, from bytes to entries. Nothing here touches the network."""
