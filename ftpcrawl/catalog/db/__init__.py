"""This package connects to MongoDB and writes to it in bulk, whatever the documents mean."""
