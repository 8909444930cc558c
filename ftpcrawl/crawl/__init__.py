"""The Scrapy components that carry directories between the spider and the FTP client."""
