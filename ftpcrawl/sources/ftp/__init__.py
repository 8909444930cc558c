"""FTP: lists a site's directories by the fastest way that it can prove right, and fetches files."""
