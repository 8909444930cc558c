"""The pipeline that drops repeated names, under its short name."""

from ftpcrawl.crawl.pipelines import DedupPipeline

__all__ = ["DedupPipeline"]
