"""An FTP search engine."""
