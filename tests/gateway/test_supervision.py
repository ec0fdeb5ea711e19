"""A bug in work that nobody awaits is logged, and floods nothing."""

import asyncio
import re
from pathlib import Path

from structlog.testing import capture_logs

from zonecast import gateway
from zonecast.gateway.supervision import log_bugs_of, supervised


async def test_a_failed_task_or_timer_is_logged_once_with_its_traceback():
    async def divide():
        return 1 / 0

    loop = asyncio.get_running_loop()
    log_bugs_of(loop)
    with capture_logs() as logs:
        await asyncio.wait([supervised(divide(), "division") for _ in range(50)])
        loop.call_soon(lambda: {}["missing"])
        await asyncio.sleep(0)
    assert [(log["task"], type(log["exc_info"])) for log in logs] == [
        ("division", ZeroDivisionError),
        ("callback", KeyError),
    ]


def test_every_task_is_in_a_group_or_supervised():
    loose = re.compile(r"(asyncio|loop|loop\(\))\.(create_task|ensure_future)")
    sources = Path(gateway.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if loose.search(path.read_text())] == ["supervision.py"]
