"""`python -m reducelab` is the `reducelab` command, for a checkout that is not installed."""

import sys

from reducelab.cli import main

if __name__ == "__main__":
    sys.exit(main())
