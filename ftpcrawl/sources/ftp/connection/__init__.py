"""One site's connections: logins, commands and replies, data connections, and what they learn."""
