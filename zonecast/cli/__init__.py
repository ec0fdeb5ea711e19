"""The `zonecast` command. A subcommand is `add_NAME_arguments` and `NAME_command` in a module."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from zonecast import __version__
from zonecast.errors import ZonecastError, from_os_error

COMMANDS = {
    "demo": ("demo", "run a simulated building through the real daemon"),
    "discover": ("discover", "find devices and write a points list"),
    "check": ("check", "validate the site's files, then try each connection"),
    "import": ("state", "load past data into the site's state"),
    "run": ("run", "run the daemon"),
    "status": ("status", "show the running site"),
    "explain": ("status", "say why a zone has the advice that it has"),
    "pause": ("actions", "end the setbacks of the site, a group or a zone, until `resume`"),
    "resume": ("actions", "lift a pause"),
    "vacant": ("actions", "declare a zone, a group or the site vacant for a time"),
    "comfortable": ("actions", "keep a zone, a group or the site comfortable for a time"),
    "confirm": ("actions", 'confirm that a zone found "probably vacant" is so'),
    "mute": ("actions", "take an alarm off the attention list for a time"),
    "actions": ("actions", "list what operators have done, and what of it is in force"),
    "undo": ("actions", "undo an action"),
    "release": ("release", "restore every thermostat that zonecast has set back"),
    "report": ("report", "say what a period saved, and where the building wastes heat"),
    "dashboard": ("dashboard", "write a dashboard to import into ThingsBoard"),
    "record": ("recordings", "record the site's traffic"),
    "replay": ("recordings", "run a recording and write what would be published"),
    "backtest": (
        "models",
        "show what zonecast would have said about a history, and how right it was",
    ),
    "train": ("models", "fit a model bundle"),
    "compare": ("models", "run the two published studies on a history"),
    "backup": ("state", "copy the site's state and files, without secrets, also while it runs"),
    "restore": ("state", "check a backup, and bring the site back from it"),
    "export": ("state", "write the stored history as a table"),
    "forget": ("state", "erase a zone's past"),
    "rollback": ("state", "go back to the model bundle that was in use before the last update"),
}
"""Each command's module and summary."""
_EXTRAS = {
    "amqtt": "demo",
    "torch": "torch",
    **dict.fromkeys(
        ["lightgbm", "matplotlib", "onnx", "onnxmltools", "skl2onnx", "sklearn"], "train"
    ),
}


def main(argv: Sequence[str] | None = None) -> int:
    # numpy's thread pool would only spin: zonecast's arrays are small.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Looking for pydantic's plugins reads every installed package's metadata, and none is wanted.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # an ASCII locale has no °
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: SIM115, PTH123 (None after `2>&-`)
    try:
        words = list(sys.argv[1:] if argv is None else argv) or ["--help"]
        arguments = _parse(words)
        return int(arguments.run(arguments) or 0)
    except ZonecastError as error:
        return _fail(str(error), error.exit_code)
    except ModuleNotFoundError as error:
        if (extra := _EXTRAS.get((error.name or "").partition(".")[0])) is None:
            raise
        return _fail(f'this needs the {extra} extra: run pip install ".[{extra}]" in a clone', 1)
    except BrokenPipeError:
        return 1
    except OSError as error:
        failure = from_os_error(error)
        return _fail(str(failure), failure.exit_code)
    except KeyboardInterrupt:
        return 130


def build_parser(chosen: str) -> argparse.ArgumentParser:
    """Only the chosen command is imported, which keeps start-up quick."""
    parser = argparse.ArgumentParser(
        prog="zonecast", description="Setpoint and empty-room forecasts for a building."
    )
    parser.add_argument("--version", action="version", version=f"zonecast {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, (module_name, summary) in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name == chosen:
            module = import_module(f"zonecast.cli.{module_name}")
            getattr(module, f"add_{name}_arguments")(command)
            command.set_defaults(run=getattr(module, f"{name}_command"), parser=command)
    return parser


def _parse(words: list[str]) -> argparse.Namespace:
    """An option may stand between arguments, as in `mute damp --for 3d 101`."""
    parser = build_parser(words[0])
    arguments, left_over = parser.parse_known_args(words)
    if left_over and words[0] in COMMANDS:
        command: argparse.ArgumentParser = arguments.parser
        return command.parse_intermixed_args(words[1:])
    return parser.parse_args(words)


def _fail(message: str, code: int) -> int:
    print(f"zonecast: {message}", file=sys.stderr)
    return code
