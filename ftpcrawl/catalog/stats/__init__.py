"""This package counts what people search for and download."""
