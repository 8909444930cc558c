"""Look after the database, the settings, the manager's jobs and the scans."""
