"""This package orders, counts and pages the matches of a query."""
