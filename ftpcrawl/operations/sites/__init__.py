"""Register, edit, check and report on sites."""
