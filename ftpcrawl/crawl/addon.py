"""`ftpcrawl.Addon`."""

from scrapy.settings import BaseSettings


class Addon:
    """Adds the spider `ftp` to a Scrapy project. The spider brings its own pipelines."""

    @classmethod
    def update_pre_crawler_settings(cls, settings: BaseSettings) -> None:
        settings.add_to_list("SPIDER_MODULES", "spiders.ftp")
