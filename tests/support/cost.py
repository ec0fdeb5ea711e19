"""What a command costs, whatever the tests before it have left in memory."""

import subprocess
import sys
from typing import NamedTuple

# A child's peak memory starts from its parent's, so a small process stands between.
_GO_BETWEEN = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6)
"""


class Cost(NamedTuple):
    output: str
    cpu_s: float
    peak_mb: float


def cost_of(*arguments):
    """Run `zonecast` with these, which must succeed."""
    command = [sys.executable, "-c", _GO_BETWEEN, sys.executable, "-m", "zonecast", *arguments]
    printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    output, _, figures = printed.rstrip().rpartition("\n")
    return Cost(output, *map(float, figures.split()))
