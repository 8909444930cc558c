"""This package stores files and directories, with their history and their change feed."""
