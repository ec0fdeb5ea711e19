"""`zonecast replay`, and the recordings that it reads."""

import gzip
import json
from datetime import datetime

import pytest

from tests.support import office
from zonecast.cli import main
from zonecast.testing import replay

THINGSBOARD = '[thingsboard]\nurl = "mqtts://tb.example.com"\ntoken = "s3cret"'


def run(folder, recording, *options, extra="", out="out.jsonl", **site):
    site_file = office.write_site(folder, extra, **site)
    return main(
        ["replay", str(recording), "-c", str(site_file), "--out", str(folder / out), *options]
    )


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_two_runs_give_the_same_bytes_and_touch_no_state(tmp_path):
    recording = office.write_recording(tmp_path, office.resting())
    for name in ("a.jsonl.gz", "b.jsonl.gz"):
        assert (
            run(tmp_path, recording, "--until", "2026-11-10T21:00", extra=THINGSBOARD, out=name)
            == 0
        )
    written = (tmp_path / "a.jsonl.gz").read_bytes()
    assert written == (tmp_path / "b.jsonl.gz").read_bytes()
    assert b"s3cret" not in gzip.decompress(written)
    assert not (tmp_path / "state").exists()


def test_variables_change_no_replay(tmp_path, monkeypatch):
    recording = office.write_recording(tmp_path, office.resting())
    site = office.write_site(tmp_path, '[http]\nlisten = "0.0.0.0:9464"')
    plain = replay(recording, site).messages
    assert run(tmp_path, recording, out="plain.jsonl") == 0
    monkeypatch.setenv("ZONECAST_ADVICE__PAUSED", "true")
    monkeypatch.setenv("ZONECAST_SITE__NAME", "other")
    assert replay(recording, site).messages == plain
    assert run(tmp_path, recording) == 0
    assert (tmp_path / "out.jsonl").read_bytes() == (tmp_path / "plain.jsonl").read_bytes()


def test_it_writes_what_goes_to_either_broker(tmp_path):
    recording = office.write_recording(tmp_path, office.resting())
    run(tmp_path, recording, "--until", "2026-11-10T20:15", extra=THINGSBOARD)
    lines = lines_of(tmp_path / "out.jsonl")
    local = [line for line in lines if line["topic"] == "zonecast/test/office"]
    assert all(line["retain"] for line in local)
    sent = [
        json.loads(line["payload"]) for line in lines if line["topic"] == "v1/gateway/telemetry"
    ]
    *_, advice, readings = (entry for batch in sent for entry in batch.get("test office", ()))
    assert (advice["ts"], readings["ts"]) == (office.ms(15), office.ms(0))
    assert readings["values"]["temperature"] == 21
    retained = json.loads(local[-1]["payload"])
    assert (advice["values"] | readings["values"]).items() <= retained.items()


def test_a_zone_name_stays_one_topic_level(tmp_path):
    points = 'zone,signal,topic\n"<b>a/b</b> ""+#"" 会議室",heat_setpoint,office/heat\n'
    run(tmp_path, office.write_recording(tmp_path, office.resting()), points=points)
    topics = {line["topic"] for line in lines_of(tmp_path / "out.jsonl")}
    assert topics == {'zonecast/test/<b>a%2Fb<%2Fb> "%2B%23" 会議室'}


@pytest.mark.parametrize(
    ("start", "ticks"),
    [("2026-03-08T00:00", 92), ("2026-11-01T00:00", 100)],
    ids=["spring", "autumn"],
)
def test_a_daylight_saving_day_has_every_tick_once(tmp_path, start, ticks):
    recording = tmp_path / "day.jsonl"
    recording.write_text(json.dumps({"time": start, "topic": "hall/heat", "payload": "20"}))
    site = office.write_site(tmp_path, timezone="America/Halifax")
    next_day = datetime.fromisoformat(start).replace(day=int(start[8:10]) + 1)
    times = [advice["ts"] for advice in replay(recording, site, until=next_day).timeline("hall")]
    first, *later = range(times[0], times[0] + ticks * 900_000 + 1, 900_000)
    assert times == [first, first + 1, *later]  # the setpoint is recommended once it is heard


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "\n" + text.replace("\n", "\n \n"),
        lambda text: text.replace("+00:00", "Z").replace("10T", "10 "),
        lambda text: text.replace(":00+00:00", ""),
        lambda text: text.replace('"21"', "21").replace(', "retain": false', ""),
    ],
    ids=["windows", "empty lines", "other spelling", "local minutes", "bare payload"],
)
def test_a_recording_as_people_save_it_gives_the_same_advice(tmp_path, resave):
    recording, site = (
        office.write_recording(tmp_path, office.resting()),
        office.write_site(tmp_path),
    )
    clean = replay(recording, site, until=office.at(15)).messages
    recording.write_text(resave(recording.read_text()), newline="")
    assert replay(recording, site, until=office.at(15)).messages == clean


@pytest.mark.parametrize(
    ("addition", "cause"),
    [
        ('{"time": "yesterday", "topic": "a", "payload": "1"}', "line 7"),
        ('{"time": "2026-11-10T20:05:00Z", "payload": "1"}', "topic"),
        ('{"time": "2026-11-10T20:05', "line 7"),
        ('{"time": "2025-01-01T00:00:00Z", "topic": "a", "payload": "1"}', "sort its lines"),
    ],
)
def test_a_bad_line_is_named_and_the_old_output_survives(tmp_path, capsys, addition, cause):
    recording = office.write_recording(tmp_path, office.resting())
    recording.write_text(recording.read_text() + addition)
    (tmp_path / "out.jsonl").write_text("earlier")
    assert run(tmp_path, recording) == 2
    assert cause in capsys.readouterr().err
    assert (tmp_path / "out.jsonl").read_text() == "earlier"


def test_the_recording_is_never_overwritten(tmp_path):
    recording = office.write_recording(tmp_path, office.resting())
    assert run(tmp_path, recording, out=recording.name) == 2


def test_history_after_the_recordings_start_is_not_used(tmp_path):
    recording, site = (
        office.write_recording(tmp_path, office.resting()),
        office.write_site(tmp_path),
    )
    history = office.write_history(tmp_path, days=2)
    before = replay(recording, site, history, office.at(30)).messages
    history.write_text(history.read_text() + f"{office.at(0).isoformat()},office,1,30,30,9\n")
    assert replay(recording, site, history, office.at(30)).messages == before
