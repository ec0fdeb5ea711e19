"""A wrong argument gets a sentence, and harms no file."""

import pytest

from tests.support import office
from zonecast.cli import main


@pytest.mark.parametrize("command", [["check"], ["discover"], ["demo"], ["record", "out.jsonl"]])
@pytest.mark.parametrize("seconds", ["-1", "nan", "inf", "soon"])
def test_a_wrong_duration_is_refused(capsys, command, seconds):
    with pytest.raises(SystemExit, match="2"):
        main([*command, "--seconds", seconds])
    assert "not a number of seconds" in capsys.readouterr().err


def test_a_wrong_date_gets_an_example(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["import", "history.csv", "--since", "31/01/2026"])
    assert "write it as 2026-01-31" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["site.toml", "points.csv"])
def test_the_dashboard_never_replaces_the_sites_files(tmp_path, name):
    site_file = office.write_site(tmp_path)
    before = (tmp_path / name).read_bytes()
    assert main(["dashboard", "-c", str(site_file), "--out", str(tmp_path / name)]) == 2
    assert (tmp_path / name).read_bytes() == before


def test_a_replay_until_a_mistyped_year_is_refused(tmp_path, capsys):
    recording = office.write_recording(tmp_path, office.resting())
    words = ["replay", recording, "-c", office.write_site(tmp_path), "--out", tmp_path / "out"]
    assert main([*map(str, words), "--until", "9999-12-31T23:59"]) == 2
    assert "--until" in capsys.readouterr().err
