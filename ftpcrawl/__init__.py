"""An FTP search engine."""

__version__ = "0.5.0"
