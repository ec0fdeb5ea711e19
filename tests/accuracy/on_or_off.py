"""The bench's controller, as a program that knows only `setback_recommended` and the windows."""

import zonecast_controller


def recommended(self, zone, seen):
    advice = self.site.advice(zone)
    if not advice["setback_recommended"]:
        return seen["heat"], seen["cool"]
    window = advice["empty_windows"][0]
    return window["setback_from"], window["setback_to"]


if __name__ == "__main__":
    zonecast_controller.Rooms.recommended = recommended
    zonecast_controller.main()
