"""What each site held after each of its crawls."""
