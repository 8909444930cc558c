"""This package is the only writer of the `sites` collection."""
