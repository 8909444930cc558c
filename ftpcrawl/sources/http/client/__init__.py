"""HTTP/1.1 with queued requests: connections, their pace, logins, redirects and robots.txt."""
