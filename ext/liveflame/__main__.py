"""`python -m liveflame`"""

import sys

from liveflame._cli import main

if __name__ == "__main__":
    sys.exit(main())
