"""`zonecast rollback`."""

from argparse import ArgumentParser, Namespace

from zonecast.cli.options import add_site_option
from zonecast.config.settings import load_settings


def add_arguments(parser: ArgumentParser) -> None:
    add_site_option(parser)


def run(arguments: Namespace) -> None:
    from zonecast.gateway.model_store import ModelStore  # too slow an import for --help

    settings = load_settings(arguments.config)
    models = ModelStore(settings)
    undone = models.roll_back()
    if before := models.installed():
        now_in_use = f"{before.title} {before.version}"
    else:
        now_in_use = str(settings.site.model or "the base bundle")
    print(f"Rolled back {undone.title} {undone.version}, which will not be fetched again.")
    print(f"Now in use: {now_in_use}. A running daemon changes over by itself.")
