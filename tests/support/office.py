"""A simulated office that is in use from 08:00 to 17:00, and traffic for it."""

import json
from datetime import UTC, datetime, timedelta

from zonecast.readings import LINK_TOPIC

EVENING = datetime(2026, 11, 10, 20, 0, tzinfo=UTC)
"""A Tuesday. The history ends here."""
POINTS = """\
zone,signal,topic,field,unit
office,occupied,office/occupied,,
office,heat_setpoint,office/heat,,
office,temperature,office/temperature,,
office,mode,office/mode,,
office,window_open,office/window,,
office,door_open,office/door,,
office,battery,office/battery,,
hall,heat_setpoint,hall/heat,,
hall,door_open,hall/door,,
,outdoor_temperature,outdoors,,
"""
AT_REST = {
    "office/heat": 21,
    "office/temperature": 21,
    "office/door": False,
    "hall/heat": 20,
    "hall/door": False,
    "office/occupied": False,
}


def is_working_time(time):
    return time.weekday() < 5 and 8 <= time.hour < 17


def at(minutes):
    return EVENING + timedelta(minutes=minutes)


def ms(minutes):
    return int(at(minutes).timestamp() * 1000)


def write_history(folder, days=9, signal="occupied"):
    rows = [f"time,zone,{signal},heat_setpoint,temperature,power"]
    for quarter in range(-days * 96, 0):
        time = at(15 * quarter)
        rows.append(f"{time.isoformat()},office,{int(is_working_time(time))},21,21,0.4")
        rows.append(f"{time.isoformat()},hall,,20,,")
    path = folder / "history.csv"
    path.write_text("\n".join(rows) + "\n")
    return path


def write_site(folder, extra="", points=POINTS, timezone="UTC"):
    (folder / "points.csv").write_text(points, encoding="utf-8")
    path = folder / "site.toml"
    path.write_text(f'[site]\nname = "test"\ntimezone = "{timezone}"\n{extra}\n', encoding="utf-8")
    return path


def write_recording(folder, lines):
    """Each line is minutes after `EVENING`, a topic and a value, and perhaps the retain flag."""
    path = folder / "recording.jsonl"
    with path.open("w", encoding="utf-8") as file:
        for minutes, topic, value, *retain in sorted(lines, key=lambda line: line[0]):
            payload = value if isinstance(value, str) else json.dumps(value)
            line = {"time": at(minutes).isoformat(), "topic": topic, "payload": payload}
            print(json.dumps(line | {"retain": bool(retain)}), file=file)
    return path


def resting(minutes=0, **changes):
    values = AT_REST | {topic.replace("_", "/"): value for topic, value in changes.items()}
    return [(minutes, topic, value) for topic, value in values.items()]


def link(minutes, state):
    return minutes, LINK_TOPIC, state
