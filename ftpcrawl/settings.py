"""The Scrapy project's settings. The spider brings its own, and ftpcrawl's are in options.py."""

import importlib.util
from pathlib import Path

from scrapy.settings import default_settings

BOT_NAME = "ftpcrawl"
SPIDER_MODULES = ["ftpcrawl.crawl.spider"]
# The checkout's folder may hold more spiders, but a user's module of that name is not ours to run.
_spiders = importlib.util.find_spec("spiders")
if _spiders and _spiders.origin == str(Path(__file__).parents[1] / "spiders" / "__init__.py"):
    SPIDER_MODULES.append("spiders")
COMMANDS_MODULE = "ftpcrawl.crawl.commands"
ASYNCIO_EVENT_LOOP = "uvloop.Loop"
TWISTED_DNS_RESOLVER = "scrapy.resolver.CachingHostnameResolver"  # the default has no IPv6

# Both run code for whoever connects.
TELNETCONSOLE_ENABLED = False
REMOTE_CONTROL_ENABLED = False
EXTENSIONS_BASE = {
    path: order
    for path, order in default_settings.EXTENSIONS_BASE.items()
    if not path.endswith(("TelnetConsole", "RemoteControl", "LogStats"))
}

LOG_LEVEL = "INFO"
