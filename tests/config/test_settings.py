"""The site file, through `zonecast check --offline` where that shows the behaviour."""

from datetime import date

import pytest

from tests.support import office
from zonecast.cli import main
from zonecast.config.model import ZoneSettings
from zonecast.config.settings import load_settings, parse
from zonecast.inference.rules import rules_for

SERVER = '[thingsboard]\nurl = "mqtts://tb.example.com"\n'


def check(site_file):
    return main(["check", "--offline", "-c", str(site_file)])


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ('contry = "CA"', ["site.contry", "did you mean 'country'"]),
        ('country = "Narnia"', ["site.country", "'CA'"]),
        ('[mqqt]\nurl = "x"', ["mqqt", "did you mean 'mqtt'"]),
        ('token = "s3cret"', ["site.token", "[thingsboard]"]),
        ('[mqtt]\nurl = "user:s3cret@broker"', ["mqtt.url", "mqtt://HOST"]),
        ("[mqtt]\nurl = mqtt://broker", ["line 5"]),
        ('[thingsboard]\nurl = "mqtt://tb.example.com"\ntoken = "s3cret"', ["allow_plaintext"]),
        (SERVER, ["thingsboard.token is missing"]),
        (SERVER + 'token_file = "absent"', ["absent", "token_file"]),
        (SERVER + 'token = "s3cret"\nca_file = "points.csv"', ["points.csv", "certificate"]),
        ('[http]\nlisten = "0.0.0.0:9464"', ["http", "password"]),
        ("[advice]\nlowest_c = 12", ["advice.lowest_c", "13"]),
        ("[advice]\nconflict_limit = 2", ["advice.conflict_limit", "0.5"]),
        ("[zones.ofice]\npaused = true", ["zones.ofice", "did you mean 'office'"]),
        ('[zones.office]\nvacant = "01/02/2027"', ["zones.office.vacant", "2027-12-24"]),
        ('model = "absent"', ["absent", "bundle"]),
        ('model = "~nobody-at-all/model"', ["site.model", "home folder"]),
        ('state_dir = "points.csv"', ["site.state_dir", "not a folder"]),
        (SERVER + 'key_file = "key"', ["thingsboard", "cert_file"]),
        ('[zones.office]\n[zones."office "]', ["zones.office", "twice"]),
        ("x = " + "[" * 5000, ["nested"]),
    ],
)
def test_an_error_names_the_place_and_the_fix_and_no_secret(tmp_path, capsys, text, named):
    assert check(office.write_site(tmp_path, text)) == 2
    message = capsys.readouterr().err
    assert all(part in message for part in named), message
    assert "s3cret" not in message


def test_a_mistyped_time_zone_gets_a_suggestion(tmp_path, capsys):
    assert check(office.write_site(tmp_path, timezone="Europe/Pari")) == 2
    assert "did you mean 'Europe/Paris'" in capsys.readouterr().err


def test_check_says_what_each_zone_gets_and_what_thingsboard_will_count(tmp_path, capsys):
    assert check(office.write_site(tmp_path, SERVER + 'token = "s3cret"')) == 0
    printed = capsys.readouterr().out
    assert "data points a month" in printed
    assert "will not get empty windows" in printed


def test_a_site_file_from_windows_in_another_letter_case_is_the_same(tmp_path):
    clean = office.write_site(tmp_path, timezone="America/Halifax")
    other = tmp_path / "other.toml"
    other.write_bytes(b'\xef\xbb\xbf[Site]\r\nName = " test "\r\nTIMEZONE = "america/halifax"\r\n')
    assert load_settings(other) == load_settings(clean)


def test_names_that_look_the_same_are_the_same(tmp_path):
    site_file = tmp_path / "site.toml"
    text = '[site]\nname = "Le\u00a0Cafe\u0301"\ntimezone = "UTC"\n[zones."Entre\u0301e"]'
    site_file.write_text(text, encoding="utf-8")
    settings = load_settings(site_file)
    assert (settings.site.name, *settings.zones) == ("Le Caf\u00e9", "Entr\u00e9e")


def test_the_environment_wins_and_secrets_may_come_from_files(tmp_path):
    (tmp_path / "token").write_text("from-file\n")
    site_file = office.write_site(tmp_path, SERVER + 'token_file = "token"')
    assert load_settings(site_file, {}).thingsboard.login() == ("from-file", None)
    environment = {"ZONECAST_THINGSBOARD__TOKEN": "007", "ZONECAST_ADVICE__SETBACK_C": "1.5"}
    settings = load_settings(site_file, environment)
    assert (settings.thingsboard.login()[0], settings.advice.setback_c) == ("007", 1.5)
    assert "007" not in repr(settings.thingsboard.token)


def test_a_mistyped_variable_is_named(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("ZONECAST_THINGSBOARD__TOKN", "s3cret")
    assert check(office.write_site(tmp_path)) == 2
    assert "ZONECAST_THINGSBOARD__TOKN" in capsys.readouterr().err


def test_thingsboard_can_tighten_the_sites_limits_but_not_loosen_them(tmp_path):
    settings = load_settings(office.write_site(tmp_path, "[zones.office]\npaused = true"))
    wishes = {"paused": False, "conflict_limit": 0.3, "arrival_limit": 0.05, "nobody_sleeps": True}
    remote = parse(ZoneSettings, wishes | {"vacant": "2027-02-01"})
    rules = rules_for(settings, "office", remote)
    assert (rules.conflict_limit, rules.arrival_limit) == (0.02, 0.05)
    assert (rules.paused, rules.nobody_sleeps) == (True, False)
    assert rules.vacant == ((date(2027, 2, 1), date(2027, 2, 1)),)
