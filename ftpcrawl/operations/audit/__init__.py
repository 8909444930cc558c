"""What each server exposes, from what crawls saw. Nothing here contacts a server."""
