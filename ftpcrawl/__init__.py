"""An FTP search engine."""

__version__ = "0.2.0"
