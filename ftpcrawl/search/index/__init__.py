"""This package writes the tantivy index, and matches a query's tree against it."""
