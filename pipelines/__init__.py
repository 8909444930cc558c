"""The project's Scrapy item pipelines."""
