"""`zonecast check --schema`"""

import json
import tomllib
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from zonecast.cli import main

EXAMPLE = Path(__file__).parents[2] / "config" / "site.toml"
SITE = '[site]\nname = "maple"\ntimezone = "UTC"\n'


@pytest.fixture
def schema(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)  # where there is no site file
    assert main(["check", "--schema"]) == 0
    return json.loads(capsys.readouterr().out)


def test_the_example_site_file_fits(schema):
    Draft202012Validator.check_schema(schema)
    Draft202012Validator(schema).validate(tomllib.loads(EXAMPLE.read_text()))


@pytest.mark.parametrize(
    "text",
    [
        'contry = "CA"',
        'temperature_unit = "K"',
        "retention_days = 34",
        '[mqtt]\nurl = "broker:1883"',
        '[http]\nlisten = "everywhere"',
        '[thingsboard]\ntoken = "no url"',
        "[advice]\nlowest_c = 12",
        "[weather]\nlatitude = 91",
        "[zones.office]\nconflict_limit = 2",
        '[zones.office]\nvacant = ["01/02/2027"]',
    ],
)
def test_a_wrong_site_file_does_not_fit(schema, text):
    validator = Draft202012Validator(schema)
    assert validator.is_valid(tomllib.loads(SITE))
    assert not validator.is_valid(tomllib.loads(SITE + text))


def test_every_key_has_its_meaning_a_default_that_fits_and_its_bounds(schema):
    for section in schema["$defs"].values():
        for name, key in section["properties"].items():
            assert key["description"], name
            if name not in section.get("required", []):
                Draft202012Validator(key).validate(key["default"])
            for kind in key.get("anyOf", [key]):
                if kind.get("type") in ("number", "integer"):
                    assert "maximum" in kind, name
                    assert "minimum" in kind or "exclusiveMinimum" in kind, name
