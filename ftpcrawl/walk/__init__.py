"""Decide which directories of a site to list, whatever the protocol and with no Scrapy."""
