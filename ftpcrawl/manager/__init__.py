"""Keeps the catalogue fresh: decides what is due, and has it run here or on scrapyd nodes."""
