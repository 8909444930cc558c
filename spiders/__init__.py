"""The project's Scrapy spiders."""
