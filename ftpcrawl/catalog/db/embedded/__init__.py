"""The private mongod that serves the catalogue when no other server is named."""
