"""A dry run on a file whose names are unknown prints rows, and pasting them reads the file."""

from pathlib import Path

import pytest

from tests.support.histories import save

T, U = "2024-01-22 08:00", "2024-01-22 08:15"
HEADER = "zone,signal,topic,unit,history_device,history_key"
ONE_ZONE = f"{HEADER}\nlab,temperature,a,,,\n"
TWO_ZONES = f"{HEADER}\nLounge,co2,a,,,\nStudy,co2,b,,,\n"


def paste(zonecast, separator=","):
    """Do as the dry run says, and return its exit code."""
    code, out, _ = zonecast("import", "h.csv", "--dry-run")
    lines = out[out.index("To read these") :].splitlines()
    header, *rows = (line for line in lines if separator in line and not line.endswith("."))
    _, *earlier = Path("points.csv").read_text("utf-8").splitlines()
    save(Path("points.csv"), "\n".join([header, *earlier, *rows]))
    return code


@pytest.mark.parametrize(
    ("points", "text", "expected"),
    [
        (
            ONE_ZONE,
            '"Plot Title: 1"\n"#","Date Time, GMT-04:00","Temp, °F (S/N: 7, 8)","DewPt, °F"\n'
            f"1,{T},68,40\n2,{U},69.8,40",
            {("lab", "temperature"): [20, 21]},
        ),
        (
            ONE_ZONE,
            f"Timestamp,P25_[Space Temp 1] [S25V](°C)\n{T},20\n{U},21",
            {("lab", "temperature"): [20, 21]},
        ),
        (
            ONE_ZONE,
            f"Date/Time,No.1,No.2\n,lx,°C\n{T},300,20\n{U},310,21",
            {("lab", "temperature"): [20, 21]},
        ),
        (
            ONE_ZONE,
            f"time,ZN-T,Clg SP,Htg SP,OA Temp,Supply Temp,RH out,PIR 1\n{T},68,77,66.2,59,55,80,1",
            {
                ("lab", "temperature"): [20],
                ("lab", "cool_setpoint"): [25],
                ("lab", "heat_setpoint"): [19],
                ("lab", "outdoor_temperature"): [15],
                ("lab", "motion"): [1],
            },
        ),
        (
            ONE_ZONE,
            f"time;FlatA_Hum;FlatA_Temp;FlatB_Temp\n{T};40;20;21",
            {
                ("FlatA", "humidity"): [40],
                ("FlatA", "temperature"): [20],
                ("FlatB", "temperature"): [21],
            },
        ),
        (
            TWO_ZONES,
            f"Time,Lounge,Study\n{T},450,500",
            {("Lounge", "co2"): [450], ("Study", "co2"): [500]},
        ),
        (
            TWO_ZONES,
            f"time,device,key,value\n{T},Study TRV,local_temp,20\n{T},=Shed,rel_hum,60",
            {("Study", "temperature"): [20], ("'=Shed", "humidity"): [60]},
        ),
        (
            TWO_ZONES,
            f"entity_id,state,last_changed\nsensor.0x12_study_co2_level,600,{T}",
            {("Study", "co2"): [600]},
        ),
    ],
    ids=["HOBO", "Trend", "T&D", "BMS", "flats", "rooms", "long", "Home Assistant"],
)
def test_pasted_rows_read_an_unmapped_file(zonecast, stored, points, text, expected):
    save(Path("points.csv"), points)
    save(Path("h.csv"), text)
    assert zonecast("import", "h.csv")[0] == paste(zonecast) == 2
    assert {key: values for key, values in stored().items() if key[1] != "time"} == expected


def test_the_rows_take_the_lists_own_columns_and_separator(zonecast, stored):
    save(Path("points.csv"), "Topic;Notes;Zone;Signal\na;by the door;lab;temperature\n")
    save(Path("h.csv"), f"time,co2,Raum Temp,lux\n{T},500,68,300")
    assert "Its header needs unit and history_key" in zonecast("import", "h.csv", "--dry-run")[1]
    assert paste(zonecast, ";") == 0
    assert stored()["lab", "temperature"] == [20]
    assert zonecast("check", "--offline")[0] == 0


def test_a_command_with_no_site_shows_the_rows_in_its_refusal(zonecast):
    save(Path("h.csv"), f"time,Space Temp 1\n{T},20\n{U},21")
    code, _, error = zonecast("report", "h.csv", "--timezone", "UTC")
    assert code == 2
    save(Path("p.csv"), error[error.index(HEADER) :])
    assert zonecast("report", "h.csv", "--timezone", "UTC", "--points", "p.csv")[0] == 0
