"""A seeded building of offices with every kind of thermostat, and its history."""

from datetime import UTC, datetime, timedelta

from tests.support import office
from tests.support.thermostats import plain, zigbee2mqtt, zwave_js_ui, zway
from tests.support.thermostats.building import Room
from tests.support.thermostats.thermostat import Thermostat

FRIDAY_EVENING = datetime(2026, 11, 13, 20, 0, tzinfo=UTC)
"""The history ends here, and nobody is expected for two days."""
WAKE_UP_S = 300


def mixed_rooms(count, random):
    """`count` thermostats. Of the rooms, a seventh have two, a fifth °F, and a fifth sleep."""
    bridges = [
        zwave_js_ui.TimeValue("zwave"),
        zwave_js_ui.RawValues("raw"),
        zwave_js_ui.WholeObjects("named"),
        zway.MqttClient("zway"),
        zway.Edubits("edubits"),
        zway.WbMqttNative("/devices/zway"),
        zigbee2mqtt.Zigbee2Mqtt("zigbee2mqtt"),
        plain.BareNumbers("bare"),
        plain.JsonObjects("json"),
    ]
    rooms = []
    while count:
        number = len(rooms)
        bridge = bridges[number % len(bridges)]
        is_zigbee = isinstance(bridge, zigbee2mqtt.Zigbee2Mqtt)  # always °C, and never asleep
        is_fahrenheit = number % 5 == 1 and not is_zigbee
        wake_up_s = WAKE_UP_S if number % 5 == 2 and not is_zigbee else 0
        make = Thermostat.fahrenheit if is_fahrenheit else Thermostat
        size = min(2 if number % 7 == 0 else 1, count)
        owns = random.sample(range(68, 74) if is_fahrenheit else [20, 20.5, 21, 21.5, 22, 23], size)
        thermostats = [make(own, wake_up_s=wake_up_s) for own in owns]
        rooms.append(Room.behind(bridge, f"room{number}", *thermostats))
        count -= size
    return rooms


def write_history(folder, rooms):
    times = [FRIDAY_EVENING - timedelta(minutes=15 * n) for n in range(9 * 96, 0, -1)]
    path = folder / "history.csv"
    with path.open("w", encoding="utf-8") as file:
        print("time,zone,occupied,temperature", file=file)
        for time in times:
            stamp, is_occupied = time.isoformat(), office.is_working_time(time)
            file.writelines(f"{stamp},{room.name},{is_occupied:d},21\n" for room in rooms)
    return path
