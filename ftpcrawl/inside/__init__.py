"""This package reads what is inside files: the members of archives, and descriptive texts."""
