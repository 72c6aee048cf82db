"""The same as `pregenerate-levels`."""

import sys

from mazelab.cli.main import pregenerate_main

if __name__ == "__main__":
    sys.exit(pregenerate_main())
