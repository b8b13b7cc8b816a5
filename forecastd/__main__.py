"""`python -m forecastd` is the `forecastd` command."""

import sys

from forecastd.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
