"""This package turns the text of a query into a tree, and needs no index."""
