"""`zonecast explain ZONE`: why a zone has the advice that it has."""

from argparse import ArgumentParser, Namespace

from zonecast.cli.daemon_api import add_daemon_options, ask, print_json, printable
from zonecast.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("zone", nargs="+", metavar="ZONE", help="its name in the points list")
    add_daemon_options(parser)


def run(arguments: Namespace) -> None:
    if not (name := " ".join(arguments.zone).strip()):
        raise InputError("name a zone; `zonecast status` lists them")
    zone = ask(arguments, name)
    if arguments.json:
        print_json(zone)
        return
    print(printable(f"{zone['zone']}: {zone['state']}"))
    for sentence in zone["explanation"]:
        print(f"  {printable(sentence)}")
