"""The real process, with someone in the room whom only CO2 shows."""

from tests.support import office

VETO = "CO2 suggests someone is there"


def test_rising_co2_withdraws_a_setback_and_a_restart_does_not_bring_it_back(site):
    (site.daemon.folder / "points.csv").write_text(office.POINTS + "office,co2,office/co2,,\n")
    site.start_at_rest()
    site.send("office/co2", 430)
    assert site.tick()["setback_recommended"]

    site.send("office/co2", 2200)
    site.wait_for_setback(wanted=False)
    assert site.advice()["setback_reason"] == VETO
    assert "CO2 has risen" in site.daemon.command("explain", "office").stdout

    for ticks in (0, 2):
        for _ in range(ticks):
            site.tick()
        site.daemon.stop()
        assert site.restart()["setback_reason"] == VETO
        site.send("office/occupied", False)
        assert site.tick()["setback_reason"] == VETO
