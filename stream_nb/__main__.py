import sys

from stream_nb.cli import main

if __name__ == "__main__":
    sys.exit(main())
