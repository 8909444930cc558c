"""A site's record, and every rule that changes it or answers a question about it."""
