"""`zonecast pause`, `resume`, `vacant`, `comfortable`, `confirm`, `mute`, `undo` and `actions`"""

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from datetime import datetime
from functools import cache
from itertools import pairwise
from typing import Any

from zonecast.cli.acting import act, is_running, list_actions, may_use_state, show_answer
from zonecast.cli.daemon_api import add_daemon_options, print_json, printable, site_settings
from zonecast.cli.release import (
    PATIENCE_S,
    add_patience_option,
    are_setbacks_unattended,
    check_release,
    describe,
    run_release,
)
from zonecast.errors import InputError
from zonecast.timebase import load_timezone

LOG_ENTRIES = 20
_GOES_ON = re.compile(
    r"""[a-z]\S* \n [a-z]\S*                   # days, and more days
    | ([a-z]\S*|\d{4}\S*) \n \d{1,2}\D\S*      # days or a date, and their hours
    | .* \n (to|-|/) | (to|-|/) \n .*          # the two ends of a range""",
    re.IGNORECASE | re.VERBOSE,
)
"""Two unquoted words of one time, with a line break between them."""


def _add_scope(parser: ArgumentParser, *, takes_zone: bool = True) -> None:
    if takes_zone:
        parser.add_argument("zone", nargs="?", metavar="ZONE", help="(default: the whole site)")
    parser.add_argument("--group", help="in place of a zone, a group of the points list")
    parser.add_argument("--site", action="store_true", help="in place of a zone, the whole site")
    add_daemon_options(parser)


def _add_end(parser: ArgumentParser, usual: str = "") -> None:
    default = f" (default: {usual})" if usual else ""
    parser.add_argument("--for", metavar="DURATION", help=f"from now, as in 2h, 3d or 4w{default}")
    parser.add_argument(
        "--until", metavar="END", help="from now, as in 18:00, 2027-03-01T08:00, or a last day"
    )


def _fields(arguments: Namespace) -> dict[str, Any]:
    names = ("zone", "group", "site", "when", "for", "until", "again", "alarm", "id")
    given = {name: getattr(arguments, name, None) for name in names}
    return {name: value for name, value in given.items() if not (value is None or value is False)}


def _carry_out(name: str, arguments: Namespace) -> None:
    show_answer(arguments, act(arguments, site_settings(arguments), name, _fields(arguments)))


def _carry_out_and_restore(name: str, arguments: Namespace) -> None:
    """For what asks for comfort: a daemon that was killed has left its setbacks in place."""
    settings = site_settings(arguments)
    answer = act(arguments, settings, name, _fields(arguments))
    if not (settings and are_setbacks_unattended(settings)):
        show_answer(arguments, answer)
        return
    outcome = run_release(settings, PATIENCE_S, pause=lambda: None)
    show_answer(arguments, answer | {"notes": [*answer["notes"], *describe(outcome)]})
    check_release(outcome)


def add_pause_arguments(parser: ArgumentParser) -> None:
    _add_scope(parser)
    add_patience_option(parser)


def pause_command(arguments: Namespace) -> None:
    """It also sees to the thermostats: all of them for the site, or where no daemon would."""
    settings, fields = site_settings(arguments), _fields(arguments)
    pause = cache(lambda: act(arguments, settings, "pause", fields))
    is_for_site = arguments.zone is None and arguments.group is None
    if not (settings and may_use_state(settings)) or (is_running(settings) and not is_for_site):
        show_answer(arguments, pause())
        return
    if not is_running(settings):
        pause()  # else `run_release` first counts what is set back
    outcome = run_release(settings, arguments.seconds, pause)
    show_answer(arguments, pause() | {"notes": [*pause()["notes"], *describe(outcome)]})
    check_release(outcome)


def add_resume_arguments(parser: ArgumentParser) -> None:
    _add_scope(parser)


def resume_command(arguments: Namespace) -> None:
    _carry_out("resume", arguments)


def add_comfortable_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("zone", nargs="?", metavar="ZONE", help="its name in the points list")
    parser.add_argument(
        "when",
        nargs="*",
        metavar="WHEN",
        help="2027-12-24/2028-01-02, 2027-01-04T14:00/2027-01-04T16:00 or 'Mon-Fri 07:00-19:00'",
    )
    _add_end(parser)
    _add_scope(parser, takes_zone=False)


def comfortable_command(arguments: Namespace) -> None:
    _gather_times(arguments)
    _carry_out_and_restore("comfortable", arguments)


def add_vacant_arguments(parser: ArgumentParser) -> None:
    add_comfortable_arguments(parser)
    parser.add_argument(
        "--again", action="store_true", help="the zone's vacancy that a sign of life has ended"
    )


def vacant_command(arguments: Namespace) -> None:
    _gather_times(arguments)
    _carry_out("vacant", arguments)


def _gather_times(arguments: Namespace) -> None:
    """After `--site` or `--group`, what was read as the zone is the first time, if one is due."""
    words, given = list(arguments.when), _fields(arguments).keys()
    if "zone" in given and given & {"site", "group"} and not given & {"for", "until", "again"}:
        words.insert(0, arguments.zone)
        arguments.zone = None
    arguments.when = ""
    for last, word in pairwise(["", *words]):
        arguments.when += (" " if _GOES_ON.fullmatch(f"{last}\n{word}") else ";") + word


def add_confirm_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("zone", metavar="ZONE", help="its name in the points list")
    _add_end(parser, "28d")
    add_daemon_options(parser)


def confirm_command(arguments: Namespace) -> None:
    _carry_out("confirm", arguments)


def add_mute_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("alarm", metavar="ALARM", help="such as device_silent or battery_low")
    _add_end(parser, "1d")
    _add_scope(parser)


def mute_command(arguments: Namespace) -> None:
    _carry_out("mute", arguments)


def add_undo_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("id", type=int, metavar="NUMBER", help="as `zonecast actions` lists it")
    add_daemon_options(parser)


def undo_command(arguments: Namespace) -> None:
    _carry_out_and_restore("undo", arguments)


def add_actions_arguments(parser: ArgumentParser) -> None:
    _add_scope(parser)
    parser.add_argument(
        "--last",
        type=int,
        default=LOG_ENTRIES,
        metavar="N",
        help="how many entries of the log to show (default: %(default)s)",
    )


def actions_command(arguments: Namespace) -> None:
    if arguments.last < 0:
        raise InputError("--last: give a number of log entries, such as 50")
    about = {name: value for name, value in _fields(arguments).items() if name != "site"}
    answer = list_actions(arguments, site_settings(arguments), about, arguments.last)
    if arguments.json:
        print_json(answer)
    else:
        print("\n".join(map(printable, _listing(answer))))


def _listing(answer: dict[str, Any]) -> Iterator[str]:
    timezone = load_timezone(answer["timezone"])
    yield "In force:" if answer["in_force"] else "No action is in force."
    for each in answer["in_force"]:
        yield f"{each['id']:>5}  {each['text']}. {each['note']}".rstrip()
    if answer["log"]:
        yield "Log, newest first:"
    for each in answer["log"]:
        number = "" if each["kind"] == "undo" else each["id"]
        time = datetime.fromtimestamp(each["time"] / 1000, timezone)
        yield f"{number:>5}  {time:%a %d %b %Y %H:%M}  {each['source']:<12}  {each['text']}"
