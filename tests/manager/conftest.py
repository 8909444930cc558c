import contextlib

import pytest


@pytest.fixture
def managing(ftpcrawl, catalog):
    """A context in which a manager runs. Its `output` is known after that."""

    @contextlib.contextmanager
    def manager(**settings):
        ftpcrawl.environment |= {f"FTPCRAWL_{name.upper()}": str(v) for name, v in settings.items()}
        process = ftpcrawl.start("ftpcrawl", "manage")
        try:
            yield process
        finally:
            process.terminate()
            process.output = ftpcrawl.finish(process).stderr

    return manager
