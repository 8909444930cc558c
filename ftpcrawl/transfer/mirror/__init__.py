"""Keep a folder true to its server: withdrawn files, links, moves and manifests."""
