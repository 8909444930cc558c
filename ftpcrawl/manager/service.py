"""Run the manager's rounds until told to stop, through outages and changes of settings."""

import logging
import threading

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.config.options import Options
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.manager.dispatcher import Dispatcher
from ftpcrawl.operations.opening import connect

logger = logging.getLogger("ftpcrawl")

_ROUND_SECONDS = 1


class Manager:
    def __init__(self) -> None:
        self._is_stopped = threading.Event()
        self._current: tuple[Catalog, Dispatcher] | None = None

    def run(self) -> None:
        last_error = None
        try:
            while not self._is_stopped.is_set():
                try:
                    self._round()
                    if last_error:
                        logger.warning("The manager is working again.")
                    last_error = None
                except Exception as error:  # it must outlive anything that one round meets
                    if type(error) is not last_error:
                        is_expected = isinstance(error, FtpcrawlError | OSError)
                        logger.error("The manager waits: %s", error, exc_info=not is_expected)
                    last_error = type(error)
                self._is_stopped.wait(_ROUND_SECONDS)
        finally:
            self._close()

    def stop(self) -> None:
        self._is_stopped.set()

    def _round(self) -> None:
        options = Options.load()
        if not self._current or not options.has_database_of(self._current[0].options):
            self._close()
            catalog = connect(options)
            self._current = catalog, Dispatcher(catalog)
        catalog, dispatcher = self._current
        if catalog.options != options:
            catalog.options = options
            dispatcher.take_settings()
        with catalog.explaining_errors():
            dispatcher.run()

    def _close(self) -> None:
        current, self._current = self._current, None
        if current:
            catalog, dispatcher = current
            dispatcher.close()
            catalog.close()
