"""What the operator configures outside the database: options, logins and seed files."""
