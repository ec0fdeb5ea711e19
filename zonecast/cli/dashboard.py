"""`zonecast dashboard`."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from zonecast.config.settings import load_settings
from zonecast.files import check_outputs
from zonecast.gateway.thingsboard.dashboard import build_dashboard


def add_dashboard_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-c",
        "--config",
        type=Path,
        metavar="SITE.toml",
        help="show only this site's zones, in its temperature unit (default: all zones, in °C)",
    )
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("zonecast-dashboard.json"),
        metavar="FILE.json",
        help="where to write it (default: %(default)s)",
    )


def dashboard_command(arguments: Namespace) -> None:
    site = load_settings(arguments.config).site if arguments.config else None
    check_outputs([arguments.out], [arguments.config, site.points] if site else [])
    dashboard = build_dashboard(site.name, site.temperature_unit) if site else build_dashboard()
    arguments.out.write_text(json.dumps(dashboard, indent=2) + "\n", encoding="utf-8")
    print(f"Wrote {arguments.out}. In ThingsBoard, choose Dashboards, +, Import dashboard.")
