"""List a directory over a session, and judge how far the answer can be believed."""
