"""The FTP client: lists a site's directories by the fastest way that it can prove right."""
