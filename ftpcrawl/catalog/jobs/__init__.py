"""This package stores the work that is planned, running and done."""
