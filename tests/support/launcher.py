"""The `zonecast` command under a shifted clock: `python launcher.py OFFSET_FILE ARGUMENTS…`.

The file holds two doubles, which may change while the command runs: seconds that have passed, on
the wall clock and the monotonic clock alike, and seconds by which only the wall clock is off.
"""

import io
import mmap
import sys
import time
from contextlib import redirect_stdout, suppress
from pathlib import Path
from types import SimpleNamespace

from zonecast.cli import main

PASSED, STEPPED = 0, 1

with Path(sys.argv[1]).open("r+b") as file:
    offsets = memoryview(mmap.mmap(file.fileno(), 16)).cast("d")
real_time = time.time
time.time = lambda: real_time() + offsets[PASSED] + offsets[STEPPED]
with suppress(SystemExit), redirect_stdout(io.StringIO()):
    main(["--version"])  # it sets what numpy reads as the clock's import loads it
with suppress(ImportError):  # release 0.1.0 reads no monotonic clock
    from zonecast.gateway.runtime import clock

    # Only this module's, since asyncio's timers must keep to real time.
    clock.time = SimpleNamespace(
        time=time.time, monotonic=lambda: time.monotonic() + offsets[PASSED]
    )
sys.exit(main(sys.argv[2:]))
