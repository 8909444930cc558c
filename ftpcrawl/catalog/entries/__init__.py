"""The documents of files and directories and of their history, and the ways to read them."""
