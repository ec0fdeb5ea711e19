"""`zonecast backup`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from zonecast.cli.options import add_site_option
from zonecast.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="a new folder for the copy")
    add_site_option(parser)


def run(arguments: Namespace) -> None:
    import shutil
    import sqlite3
    from contextlib import closing

    from zonecast.config.settings import load_settings
    from zonecast.gateway.database import copy_database
    from zonecast.gateway.maintenance import require_state, storage_errors

    settings, folder = load_settings(arguments.config), arguments.folder
    state_dir = settings.site.state_dir
    require_state(settings)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder}: already holds something; name a new folder")
    if folder.resolve().is_relative_to(state_dir.resolve()):
        raise InputError(f"{folder}: lies inside the state folder; name one elsewhere")
    shutil.copytree(
        state_dir, folder, ignore=shutil.ignore_patterns("*.db*", "*.lock"), dirs_exist_ok=True
    )
    folder.chmod(0o700)
    with storage_errors(settings):
        for path in state_dir.glob("*.db"):
            with closing(sqlite3.connect(path)) as database:
                copy_database(database, folder / path.name)
    print(f"Copied the state to {folder}. To restore it, stop zonecast and make it the state_dir.")
