"""Sites as they were, and as files that can be passed on."""
