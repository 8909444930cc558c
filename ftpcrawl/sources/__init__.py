"""The only package that knows a protocol. Each kind of server is one `Source`."""
