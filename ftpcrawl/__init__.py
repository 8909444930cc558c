"""An FTP search engine."""

__version__ = "0.4.0"
