import sys

from polars_regmetrics.cli import main

if __name__ == "__main__":
    sys.exit(main())
