"""SFTP as a source, on asyncssh. Nothing imports this package until an sftp URL is used."""
