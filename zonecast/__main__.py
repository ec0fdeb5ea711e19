import sys

from zonecast.cli import main

sys.exit(main())
