"""The `zonecast` command under a shifted clock: `python launcher.py OFFSET_FILE ARGUMENTS…`.

The file holds one double, the seconds to add to the time, and may change while the command runs.
"""

import mmap
import sys
import time
from pathlib import Path

from zonecast.cli import main

with Path(sys.argv[1]).open("r+b") as file:
    offset = memoryview(mmap.mmap(file.fileno(), 8)).cast("d")
real_time = time.time
time.time = lambda: real_time() + offset[0]
sys.exit(main(sys.argv[2:]))
