"""Sites, paths and addresses, and the rules about them. Nothing here reads, writes or connects."""
