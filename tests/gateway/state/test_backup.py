"""A backup is whole or absent and holds no secret, and a restore destroys nothing."""

import os
import resource
import shutil
import subprocess
import sys
import tomllib
from itertools import count
from pathlib import Path

import pytest

from zonecast.cli import main
from zonecast.config.redaction import without_secrets
from zonecast.errors import InputError, ZonecastError
from zonecast.files import ReservedFile
from zonecast.gateway.state.backup import back_up, restore
from zonecast.gateway.state.database import stored_format
from zonecast.gateway.state.folder import exclusively

RELEASED = Path(__file__).parents[2] / "released" / "0.1.0" / "site"
WITH_SECRETS = """\
# the old token was hush-1
[site]
name = "maple #2"
timezone = "UTC"
state_dir = "var/state"
model = "bundle"
[MQTT]
URL = "mqtts://hush-2:hush%403@broker:8883"
" Pass\\u0077ord " = '''hush-4'''  # hush-5
ca-file = "tls/ca.pem"
cert_file = "tls/both.pem"
[brokers]
annex = { url = "mqtt://annex", UserName = "hush-6", password_file = "var/state/login.json" }
[weather]
url = "https://host/hush-7-0123456789abcdef/forecast?apikey=hush-8&mail=a@b#hush-9"
[thingsboard]
url = "mqtts://hush-10@cloud"
Token = "hush-11"
Client-ID = "hush-12"
[http]
listen = "0.0.0.0:9464"
password = "hush-13"
[zones."Gästezimmer"]
vacant = [2026-12-24, ["2027-01-01", "2027-01-02"]]
conflict_limit = 0.025
"""


@pytest.fixture
def site(tmp_path):
    return shutil.copytree(RELEASED, tmp_path / "site") / "site.toml"


@pytest.fixture
def backup(site, tmp_path):
    back_up(site, tmp_path / "backup")
    return tmp_path / "backup"


@pytest.fixture
def card(tmp_path):
    return tmp_path / "card" / "etc" / "site.toml"


def exported(site_file):
    out = site_file.with_name("out.csv")
    assert main(["export", str(out), "-c", str(site_file)]) == 0
    return out.read_bytes()


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def is_killed(work, at_rename):
    """Run it in a child that dies, with no cleaning up, just before one of its renames."""
    if (child := os.fork()) == 0:
        renames = count()
        sys.addaudithook(
            lambda event, _: event == "os.rename" and next(renames) == at_rename and os._exit(9)
        )
        try:
            work()
            os._exit(0)
        finally:
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, 9)
    return code == 9


def test_a_site_comes_back_on_an_empty_card(site, backup, card, capsys):
    assert stored_format(site.parent / "state" / "state.db") == 1
    assert stored_format(backup / "state.db") == 1
    assert main(["restore", str(backup), "-c", str(card)]) == 0
    assert "token (thingsboard.token_file)" in capsys.readouterr().out
    before, after = contents(site.parent), contents(card.parent)
    for name in before.keys() - {"recording.jsonl", "state/state.db", "state/outbox.db"}:
        assert after[name] == before[name]
    assert exported(card) == exported(site)


def test_no_secret_is_in_a_backup_and_each_is_named(site, tmp_path, card):
    folder = site.parent
    site.write_text(WITH_SECRETS)
    (folder / "var").mkdir()
    (folder / "tls").mkdir()
    (folder / "state").rename(folder / "var" / "state")
    (folder / "var" / "state" / "login.json").write_text("hush-14")
    (folder / "tls" / "ca.pem").write_text("-----BEGIN CERTIFICATE-----")
    (folder / "tls" / "both.pem").write_text("-----BEGIN EC PRIVATE KEY-----\nhush-15")
    named = back_up(site, tmp_path / "backup").to_put_back
    assert [name for name, held in contents(tmp_path / "backup").items() if b"hush" in held] == []
    for setting in (
        *("mqtt.url", "mqtt.password", "mqtt.cert_file", "weather.url", "http.password"),
        *("annex.username", "annex.password_file", "thingsboard.token", "thingsboard.url"),
    ):
        assert any(setting in name for name in named), setting
    assert restore(tmp_path / "backup", card).to_put_back == named
    assert {"tls/ca.pem", "var/state/state.db"} <= contents(card.parent).keys()
    restored, original = tomllib.loads(card.read_text()), tomllib.loads(WITH_SECRETS)
    assert (restored["site"], restored["zones"]) == (original["site"], original["zones"])
    assert restored["MQTT"]["URL"] == "mqtts://broker:8883"
    assert without_secrets(card.read_text())[1] == []


def test_a_damaged_or_missing_file_is_refused_by_name_and_nothing_is_written(backup, card):
    for name, content in contents(backup).items():
        for changed in (None, b"", content[:-1] + bytes([content[-1] ^ 1])):
            (backup / name).unlink() if changed is None else (backup / name).write_bytes(changed)
            with pytest.raises(InputError, match=name):
                restore(backup, card)
        (backup / name).write_bytes(content)
    assert not card.parent.exists()


@pytest.mark.parametrize("name", ["state.db", "outbox.db"])
def test_a_backup_of_the_first_release_is_restored_unless_it_is_cut_short(site, tmp_path, name):
    expected = exported(site)
    old = shutil.copytree(RELEASED / "state", tmp_path / "old")
    shutil.rmtree(site.parent / "state")
    restore(old, site)
    for size in (8192, 0):
        os.truncate(old / name, size)
        with pytest.raises(InputError, match=name):
            restore(old, site)
    assert exported(site) == expected


def test_a_restore_keeps_what_is_there_and_never_runs_beside_a_daemon(site, backup):
    state = site.parent / "state"
    with exclusively(state, "daemon"), pytest.raises(ZonecastError, match="stop it"):
        restore(backup, site)
    site.write_text(site.read_text() + "# edited\n")
    (state / "thingsboard.json").write_text("{}")
    before = contents(state)
    report = restore(backup, site)
    assert set(report.kept) == {site, state / "thingsboard.json"}
    assert site.read_text().endswith("# edited\n")
    assert (state / "thingsboard.json").read_text() == "{}"
    assert contents(report.earlier_state)["state.db"] == before["state.db"]


@pytest.mark.parametrize("has_pause", [False, True])
def test_a_restore_over_a_state_that_never_heard_a_pause_leaves_it_in_doubt(
    site, backup, has_pause
):
    file = ReservedFile(site.parent / "state" / "thingsboard.json")
    if not has_pause:
        file.path.write_text('{"studio": {"site": "maple"}}')
    restore(backup, site)
    assert file.is_behind() is not has_pause


@pytest.mark.parametrize("exists", [False, True], ids=["new folder", "mount point"])
def test_a_killed_backup_leaves_nothing_that_passes_for_one(site, tmp_path, card, exists):
    expected, folder = exported(site), tmp_path / "usb" / "backup"
    if exists:
        (folder / "lost+found").mkdir(parents=True)
    for at_rename in count():
        if not is_killed(lambda: back_up(site, folder), at_rename):
            break
        assert not (folder / "state.db").exists()
        with pytest.raises(InputError):
            restore(folder, card)
    assert at_rename > 0
    assert not list(folder.parent.rglob(".*"))
    restore(folder, card)
    assert exported(card) == expected


def test_a_backup_that_has_no_room_leaves_nothing(site, tmp_path):
    exported(site)
    ended = subprocess.run(
        [sys.executable, "-m", "zonecast", "backup", tmp_path / "usb" / "backup", "-c", site],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000)),
        capture_output=True,
        text=True,
        check=False,
    )
    assert (ended.returncode, "no backup was made" in ended.stderr) == (1, True), ended.stderr
    assert list((tmp_path / "usb").iterdir()) == []


def test_a_killed_restore_leaves_the_old_state_or_the_new(site, tmp_path):
    new, state = exported(site), site.parent / "state"
    back_up(site, tmp_path / "backup")
    main(["forget", "office", "--before", "2026-11-09", "-c", str(site)])
    old, seen = exported(site), set()
    earlier = shutil.copytree(state, tmp_path / "earlier")
    for at_rename in count(0, 2):
        if not is_killed(lambda: restore(tmp_path / "backup", site), at_rename):
            break
        seen.add(exported(site))
        assert (earlier / "state.db").read_bytes() in contents(state).values()
        shutil.rmtree(state)
        shutil.copytree(earlier, state)
    assert seen == {old, new}
