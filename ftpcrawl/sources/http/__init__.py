"""A web server's directory indexes as a source."""
