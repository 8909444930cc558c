"""Readers of the history that keep their place: cursors, and watches."""
