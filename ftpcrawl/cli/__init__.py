"""The ftpcrawl command. This package reads the command line, and `commands` does the work."""
