"""The website: a thin front on the code that the command line uses."""
