import sys

from ftpcrawl.cli.main import main

sys.exit(main())
