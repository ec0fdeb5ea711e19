"""The site file, through `zonecast check --offline` where that shows the behaviour."""

import subprocess
import sys
from datetime import date

import pytest

from tests.support import office
from zonecast.cli import main
from zonecast.config.advice import ZoneSettings
from zonecast.config.settings import load_settings, parse
from zonecast.errors import InputError
from zonecast.inference.declarations import rules_for
from zonecast.inference.periods import Period, PeriodKind, PeriodSource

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
    day = date(2027, 2, 1)
    assert rules.periods == (
        Period.of_dates(PeriodKind.VACANT, day, day, PeriodSource.THINGSBOARD),
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[advice]\nsetback_c = true", "advice.setback_c: should be a number, not true or false"),
        ('[advice]\nsetback_c = "warm"', "advice.setback_c: should be a number, not text"),
        ("[advice]\nsetback_c = 0", "advice.setback_c: should be a number > 0.0"),
        ("[advice]\nsetback_c = nan", "advice.setback_c: should be a number"),
        ('[advice]\npaused = "no"', "advice.paused: should be true or false, not text"),
        ("retention_days = 34", "site.retention_days: should be a whole number >= 35"),
        ("retention_days = 40.5", "site.retention_days: should be a whole number, not a number"),
        ('temperature_unit = "K"', "site.temperature_unit: should be 'C' or 'F'"),
        ('[mqtt]\npassword = ["s3cret"]', "mqtt.password: should be text in quotes"),
        ("[mqtt]\nclient-id = 1\nClient_ID = 2", "mqtt.client_id is given twice; remove one"),
        ("[[advice]]", "advice should be a section; write [advice] on its own line"),
        ("[zwave_js.hub]", "zwave_js.hub.url is missing; add it under [zwave_js.hub]"),
        ("[brokers.weather]", "the link name 'weather' is taken"),
    ],
)
def test_a_wrong_value_is_explained_in_plain_words(tmp_path, text, message):
    site_file = office.write_site(tmp_path, text)
    with pytest.raises(InputError) as refusal:
        load_settings(site_file, {})
    assert str(refusal.value).startswith(f"{site_file}: {message}")
    assert "s3cret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("variable", "message"),
    [
        ("ZONECAST_MQQT__URL", "mqqt is not a setting; did you mean 'mqtt'?"),
        ("ZONECAST_MQTT__URL", 'mqtt.url: write it as "mqtt://HOST:1883"'),
        ("ZONECAST_SITE__TOKEN", "site.token is not a setting; it belongs under [thingsboard]"),
        ("ZONECAST_BROKERS__ANNEX", "brokers.annex should be a section"),
        ("ZONECAST_HTTP__PASSWORD__FILE", "password is not a section"),
    ],
)
def test_a_wrong_variable_is_blamed_and_not_the_file(tmp_path, variable, message):
    environment = {variable: "s3cret", "ZONECAST_HTTP__PASSWORD": "s3cret"}
    with pytest.raises(InputError) as refusal:
        load_settings(office.write_site(tmp_path), environment)
    assert str(refusal.value).startswith(f"{variable}: {message}")
    assert "s3cret" not in str(refusal.value)


def test_only_the_given_zonecast_variables_count(tmp_path, monkeypatch):
    site_file = office.write_site(tmp_path)
    expected = load_settings(site_file, {})
    others = dict.fromkeys(["SITE", "HTTP", "SITE__NAME", "ZONECAST_SITE"], '{"name": "x"}')
    others["zonecast_site__name"] = "x"
    for variable, value in {**others, "ZONECAST_SITE__NAME": "x"}.items():
        monkeypatch.setenv(variable, value)
    assert load_settings(site_file, others) == expected
    assert load_settings(site_file).site.name == "x"


@pytest.mark.parametrize("password", ["1e3", "null", '{"a": 1}', '"quoted"'])
def test_a_variable_replaces_any_spelling_and_is_not_read_as_json(tmp_path, password):
    site_file = office.write_site(tmp_path, '[Brokers.Annex]\nPassword-File = "absent"')
    settings = load_settings(site_file, {"ZONECAST_BROKERS__ANNEX__PASSWORD": password})
    assert settings.brokers["Annex"].login() == (None, password)


def test_a_secrets_file_is_read_only_to_log_in(tmp_path):
    settings = load_settings(office.write_site(tmp_path, SERVER + 'token_file = "token"'), {})
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbfwritten-later\r\n")
    assert settings.thingsboard.login() == ("written-later", None)


def test_printed_settings_show_no_secret(tmp_path):
    text = '[mqtt]\nurl = "mqtt://me:s3cret@localhost"\n[http]\npassword = "s3cret"'
    settings = load_settings(office.write_site(tmp_path, text), {})
    assert settings.mqtt.login() == ("me", "s3cret")
    assert "s3cret" not in f"{settings} {settings!r} {settings.model_dump_json()}"


def test_thingsboards_text_is_read_as_numbers_flags_and_dates():
    given = {"Paused": "TRUE", "nobody-sleeps": 0, "arrival_limit": "5e-2", "vacant": "2027-02-01"}
    day = date(2027, 2, 1)
    assert parse(ZoneSettings, given) == ZoneSettings(
        paused=True, nobody_sleeps=False, arrival_limit=0.05, vacant=((day, day),)
    )


def test_stating_a_default_changes_nothing(tmp_path):
    unstated = load_settings(office.write_site(tmp_path), {})
    stated = office.write_site(tmp_path, 'state_dir = "state"\n[advice]\nsevere_cold_c = -15')
    assert load_settings(stated, {}) == unstated
    assert unstated.site.state_dir == tmp_path / "state"


@pytest.mark.parametrize("words", ["--help", "check --help"])
def test_help_does_not_wait_for_pydantic(words):
    script = "from zonecast.cli import main; main()"
    command = [sys.executable, "-X", "importtime", "-c", script, *words.split()]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "zonecast.cli" in imports
    assert "pydantic" not in imports
