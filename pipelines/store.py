"""The pipeline that writes the catalogue, under its short name."""

from ftpcrawl.crawl.pipelines import StorePipeline

__all__ = ["StorePipeline"]
