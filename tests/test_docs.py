"""The manual's examples work, and it names everything that users can set or see."""

import json
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import jsonschema
import pytest

from tests.support import office
from zonecast.cli import build_parser, main
from zonecast.config.model import Settings
from zonecast.config.points import load_points
from zonecast.config.settings import parse, site_file_schema
from zonecast.inference.publication import SITE_ALARMS, EmptyWindow
from zonecast.testing import replay

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "models" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def text_of(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def blocks(text, language):
    return re.findall(rf"^ *```{language}\n(.*?)^ *```", text, re.M | re.S)


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!\w+://)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


@each_page
def test_examples_are_accepted(page, tmp_path):
    text = page.read_text()
    for script in blocks(text, "sh"):
        for line in re.findall(r"^ *zonecast (.*)", script.replace("\\\n", " "), re.M):
            words = shlex.split(re.split(r" [|>] ", line)[0], comments=True)
            build_parser(words[0]).parse_args(words)
    for example in blocks(text, "toml"):
        table = tomllib.loads(example)
        table["site"] = {"name": "a", "timezone": "UTC"} | table.get("site", {})
        parse(Settings, table)
        jsonschema.validate(table, site_file_schema())
    for example in blocks(text, "csv"):
        if example.startswith("zone,signal"):
            (tmp_path / "points.csv").write_text(example)
            assert load_points(tmp_path / "points.csv")


def test_the_example_site_is_valid():
    assert main(["check", "--offline", "-c", str(ROOT / "config" / "site.toml")]) == 0


def test_the_replay_example_passes_as_it_stands_and_from_another_folder(tmp_path):
    text = text_of("replay.md")
    files = {
        "site.toml": "toml",
        "points.csv": "csv",
        "evening.jsonl": "jsonl",
        "test_a.py": "python",
    }
    (project := tmp_path / "project").mkdir()
    for name, language in files.items():
        (project / name).write_text("\n".join(blocks(text, language)), encoding="utf-8")
    command = [sys.executable, "-m", "pytest", "-q", project]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert "2 passed" in result.stdout, result.stdout


def test_every_setting_is_described():
    text = text_of("settings.md")
    schema = site_file_schema()
    for name in schema["properties"]:
        assert f"`[{name}" in text
    for section in schema["$defs"].values():
        assert [key for key in section["properties"] if f"`{key}`" not in text] == []


def test_every_published_key_is_described(tmp_path):
    site = office.write_site(tmp_path, '[thingsboard]\nurl = "mqtts://tb.example.com"')
    recording = office.write_recording(tmp_path, office.resting())
    result = replay(recording, site, office.write_history(tmp_path), office.at(15))
    advice, text = result.advice("office"), text_of("published-keys.md")
    site_values = json.loads(result.messages[-1].payload)[0]["values"]
    keys = {
        *advice,
        *advice["forecast"],
        *site_values,
        *SITE_ALARMS,
        *EmptyWindow.__struct_fields__,
    }
    assert [key for key in keys if f"`{re.sub(r'_[0-9]+d$', '', key)}`" not in text] == []
