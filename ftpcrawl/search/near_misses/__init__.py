"""Mend a term that nearly matches: cut it into words, or correct its spelling."""
