"""`python -m ftpcrawl`, by which one of its processes starts another."""

import sys

from ftpcrawl.cli.main import main

sys.exit(main())
