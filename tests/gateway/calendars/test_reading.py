"""Calendars as programs write them and people type them, through the reader's own process."""

import random
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.support.broker import free_port
from tests.support.calendars import TITLE, booking, calendar, event
from zonecast.config.calendar_address import CalendarAddress
from zonecast.gateway.calendars import copies
from zonecast.gateway.calendars.copies import (
    KEPT_DAYS,
    SiteCalendar,
    first_day,
    read_in_batches,
    renew,
)
from zonecast.gateway.calendars.expanding import Expander
from zonecast.gateway.calendars.outline import MOST_BYTES, MOST_EVENTS, outline_of
from zonecast.gateway.calendars.sources import read_file

VIENNA = ZoneInfo("Europe/Vienna")
NOW = datetime(2027, 3, 22, tzinfo=VIENNA)
"""A Monday. The clocks go forward on the 28th."""
MEETING = "DTSTART;TZID=Europe/Vienna:20270322T140000", "DTEND;TZID=Europe/Vienna:20270322T160000"
WEEKLY = *MEETING, "RRULE:FREQ=WEEKLY"
SECOND = "RECURRENCE-ID;TZID=Europe/Vienna:20270329T140000"
PLAIN = calendar(event(*MEETING))
TYPED = PLAIN.lower().replace("europe/vienna:", "Europe/Vienna: ").replace("\r\n", "\n\n")
FIRST, NEXT = "22 14:00-22 16:00", "29 14:00-29 16:00"


def own_zone(offset):
    return (
        "BEGIN:VTIMEZONE\r\nTZID:Customized Time Zone\r\nBEGIN:STANDARD\r\nDTSTART:16010101T000000"
        f"\r\nTZOFFSETFROM:{offset}\r\nTZOFFSETTO:{offset}\r\nEND:STANDARD\r\nEND:VTIMEZONE"
    )


IN_OWN_ZONE = event('DTSTART;TZID="Customized Time Zone":20270322T160000', "DURATION:PT2H")

READ = {
    "plain": (PLAIN, [FIRST]),
    "no events": (calendar(), []),
    "UTC": (calendar(event("DTSTART:20270322T130000Z", "DURATION:PT2H")), [FIRST]),
    "an end, and a bad duration": (calendar(event(*MEETING, "DURATION:20200101")), [FIRST]),
    "no time zone": (calendar(event("DTSTART:20270322T140000", "DURATION:PT2H")), [FIRST]),
    "the calendar's time zone": (
        calendar("X-WR-TIMEZONE:Europe/London", event("DTSTART:20270322T130000", "DURATION:PT2H")),
        [FIRST],
    ),
    "the calendar's Windows time zone": (
        calendar(
            "X-WR-TIMEZONE:Tokyo Standard Time", event("DTSTART:20270322T220000", "DURATION:PT2H")
        ),
        [FIRST],
    ),
    "an unknown zone that no event is in": (
        calendar("X-WR-TIMEZONE:Head office", event(*MEETING)),
        [FIRST],
    ),
    "a Windows time zone": (PLAIN.replace("Europe/Vienna", "W. Europe Standard Time"), [FIRST]),
    "a zone of its own": (calendar(own_zone("+0300"), IN_OWN_ZONE), [FIRST]),
    "another of that name": (calendar(own_zone("+0400"), IN_OWN_ZONE), ["22 13:00-22 15:00"]),
    "a zone defined last": (calendar(IN_OWN_ZONE, own_zone("+0300")), [FIRST]),
    "a whole day": (calendar(event("DTSTART;VALUE=DATE:20270328")), ["28 00:00-29 00:00"]),
    "a whole day that ends on itself": (
        calendar(event("DTSTART;VALUE=DATE:20270323", "DTEND;VALUE=DATE:20270323")),
        ["23 00:00-24 00:00"],
    ),
    "whole days": (
        calendar(event("DTSTART;VALUE=DATE:20270323", "DTEND;VALUE=DATE:20270325")),
        ["23 00:00-25 00:00"],
    ),
    "weekly, over a change of the clocks": (calendar(event(*WEEKLY)), [FIRST, NEXT]),
    "weekly since 1999": (calendar(event(*WEEKLY)).replace("20270322", "19990104"), [FIRST, NEXT]),
    "a count": (calendar(event(*MEETING, "RRULE:FREQ=WEEKLY;COUNT=1")), [FIRST]),
    "until a date": (calendar(event(*MEETING, "RRULE:FREQ=WEEKLY;UNTIL=20270329")), [FIRST, NEXT]),
    "spaces in a rule": (
        calendar(event(*MEETING, "RRULE:FREQ=DAILY;COUNT=2;BYDAY=MO, WE")),
        [FIRST, "24 14:00-24 16:00"],
    ),
    "an added date": (calendar(event(*MEETING, "RDATE:20270329T120000Z")), [FIRST, NEXT]),
    "an exception": (calendar(event(*WEEKLY, "EXDATE:20270322T130000Z")), [NEXT]),
    "an empty exception": (calendar(event(*WEEKLY, "EXDATE;VALUE=DATE:")), [FIRST, NEXT]),
    "one moved": (
        calendar(event(*WEEKLY), event(SECOND, "DTSTART:20270330T070000Z", "DURATION:PT1H")),
        [FIRST, "30 09:00-30 10:00"],
    ),
    "one cancelled": (calendar(event(*WEEKLY), event(SECOND, "STATUS:CANCELLED")), [FIRST]),
    "cancelled": (calendar(event(*WEEKLY, "STATUS:CANCELLED")), []),
    "a notice of cancellation": (calendar("METHOD:CANCEL", event(*MEETING)), []),
    "tentative and free": (
        calendar(event(*MEETING, "STATUS:TENTATIVE", "TRANSP:TRANSPARENT")),
        [FIRST],
    ),
    "a later revision": (calendar(event(*WEEKLY), event(*MEETING, "SEQUENCE:1")), [FIRST]),
    "a copied UID": (
        calendar(event(*MEETING), event(*MEETING).replace("0322", "0329")),
        [FIRST, NEXT],
    ),
    "a reminder": (
        calendar(event(*MEETING, "BEGIN:VALARM", "DURATION:PT5M", "END:VALARM")),
        [FIRST],
    ),
    "two calendars in a file": (PLAIN + PLAIN.replace("0322", "0329"), [FIRST, NEXT]),
    "folded lines": (PLAIN.replace("Europe/", "Eur\r\n ope/"), [FIRST]),
    "times in a description": (
        calendar(event(*MEETING, "DESCRIPTION:see\r\n RRULE:FREQ=DAILY\r\n END:VEVENT")),
        [FIRST],
    ),
    "typed": ("Room 4\n\n" + TYPED, [FIRST]),
    "a byte-order mark": ("\ufeff" + PLAIN, [FIRST]),
    "a title in Latin-1": (PLAIN.replace(TITLE, "Büro").encode("latin-1"), [FIRST]),
}

REFUSED = {
    "empty": ("", "has no line BEGIN:VCALENDAR"),
    "a login page": ("<html><body>Sign in</body></html>", "not a web page"),
    "UTF-16": (PLAIN.encode("utf-16"), "in UTF-8"),
    "cut short": (PLAIN[:-30], "line 3: this VEVENT has no END"),
    "a missing END": (PLAIN.replace("END:VEVENT\r\n", ""), "line 8: expected END:VEVENT"),
    "no start": (calendar(event()), "line 3: this event has no DTSTART"),
    "a bad date": (PLAIN.replace("20270322T14", "20271322T14"), "line 3: this event has an unread"),
    "backwards": (PLAIN.replace("T16", "T12"), "line 3: this event ends before it starts"),
    "a negative length": (calendar(event(MEETING[0], "DURATION:-PT2H")), "ends before it starts"),
    "no frequency": (calendar(event(*MEETING, "RRULE:COUNT=2")), "has an RRULE with no FREQ"),
    "the calendar's unknown zone": (
        calendar("X-WR-TIMEZONE:Europe/Viena", event("DTSTART:20270322T140000")),
        "line 4: this event is in the unknown time zone 'Europe/Viena'",
    ),
    "no colon": (calendar(event(MEETING[0], "DURATION=PT2H")), "line 7: DURATION needs a colon"),
    "two starts": (PLAIN.replace("DTEND", "DTSTART"), "line 3: this event has DTSTART twice"),
    "an unknown zone": (PLAIN.replace("Vienna", "Viena"), "unknown time zone 'Europe/Viena'"),
    "a bad rule": (
        calendar(event(*MEETING), event(*MEETING, "RRULE:FREQ=OFTEN", uid="two")),
        "line 9: this event has an unreadable RRULE",
    ),
    "every second": (calendar(event(*MEETING, "RRULE:FREQ=SECONDLY")), "more often than hourly"),
    "no interval": (calendar(event(*MEETING, "RRULE:FREQ=DAILY;INTERVAL=0")), "line 3: this event"),
    "every quarter of an hour": (
        calendar(event(*MEETING, "RRULE:FREQ=HOURLY;BYMINUTE=0,15,30,45")),
        "over the limit of 5,000 bookings",
    ),
    "a rule that never comes true": (
        calendar(event(*MEETING, "RRULE:FREQ=HOURLY;BYSETPOS=2;BYMINUTE=5")),
        "line 3: this event cannot be read in 3 seconds",
    ),
    "free/busy": (calendar("BEGIN:VFREEBUSY", "END:VFREEBUSY"), "line 3: a free/busy list"),
    "too deep": (calendar(*["BEGIN:X"] * 100_000), "line 8: parts are nested over the limit"),
    "too many": (calendar(*[event()] * (MOST_EVENTS + 1)), "over the limit of 20,000 events"),
    "too large": (b" " * (MOST_BYTES + 1), "over the limit of 16 MiB"),
}


def read_all(folder, contents):
    fetched = {}
    for number, (name, content) in enumerate(contents.items()):
        path = folder / f"{number}.ics"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        fetched[SiteCalendar(name, CalendarAddress(path))] = read_file(path)
    renew(fetched, VIENNA.key, NOW.timestamp(), Expander())
    return {each.setting: each for each in fetched}


def bookings_of(read, days=14):
    assert not read.cause
    found = read.copy.between(NOW.timestamp(), (NOW + timedelta(days)).timestamp())
    return [tuple(datetime.fromtimestamp(at, VIENNA) for at in each) for each in found]


def test_calendars_of_every_kind_give_their_bookings(tmp_path):
    read = read_all(tmp_path, {name: content for name, (content, _) in READ.items()})
    got = {
        name: each.cause or [f"{a:%d %H:%M}-{b:%d %H:%M}" for a, b in bookings_of(each)]
        for name, each in read.items()
    }
    assert got == {name: expected for name, (_, expected) in READ.items()}


def test_a_bad_calendar_is_refused_with_its_place_and_cause_and_no_title(tmp_path):
    read = read_all(tmp_path, {name: content for name, (content, _) in REFUSED.items()})
    for name, (_, cause) in REFUSED.items():
        assert read[name].copy is None, name
        assert cause in read[name].trouble
        assert read[name].trouble.startswith(f"{name} ({tmp_path}")
        assert TITLE not in read[name].trouble


def test_a_folder_or_a_missing_file_is_named_as_such(tmp_path):
    assert read_file(tmp_path) == "is not a file"
    assert read_file(tmp_path / "none.ics") == "No such file or directory"


def test_an_event_of_centuries_and_one_with_no_end_are_bookings(tmp_path):
    for_ever = event("DTSTART;VALUE=DATE:19500101", "DTEND;VALUE=DATE:29990101")
    read = read_all(tmp_path, {"long": calendar(for_ever), "short": calendar(event(MEETING[0]))})
    [(start, end)] = bookings_of(read["long"])
    assert start < NOW < NOW + timedelta(365) < end
    [(start, end)] = bookings_of(read["short"])
    assert NOW.replace(hour=14) == start < end < NOW.replace(hour=14, minute=15)


def test_a_single_event_is_booked_just_if_it_reaches_into_the_kept_days(tmp_path):
    draw, events, expected = random.Random(1), [], set()
    first = datetime.combine(first_day(NOW.timestamp()), time(), VIENNA)
    last = first + timedelta(KEPT_DAYS)
    for number in range(400):
        hours = draw.choice([1, 30, 200])
        start = draw.choice([first, last]).astimezone(UTC) + timedelta(
            hours=draw.randrange(-300, 100), minutes=30
        )
        end = start + timedelta(hours=hours)
        begins, ends = (
            f"TZID=Etc/GMT-14:{at + timedelta(hours=14):%Y%m%dT%H%M%S}" for at in (start, end)
        )
        length = draw.choice([f"DTEND;{ends}", f"DURATION:PT{hours}H"])
        events.append(event(f"DTSTART;{begins}", length, uid=str(number)))
        if end > first and start < last:
            expected.add(start.timestamp())
    [read] = read_all(tmp_path, {"singles": calendar(*events)}).values()
    assert {start for start, _ in read.copy.between(0, last.timestamp() + 10**7)} == expected


@pytest.mark.parametrize(
    ("gather_s", "has_url", "sizes"),
    [(60, False, [17]), (60, True, [16, 1]), (0, False, [8, 8, 1])],
)
async def test_files_share_a_reader_but_wait_for_no_server(
    tmp_path, monkeypatch, gather_s, has_url, sizes
):
    monkeypatch.setattr(copies, "GATHER_S", gather_s)
    (path := tmp_path / "room.ics").write_text(PLAIN)
    last = (
        CalendarAddress(url=f"http://127.0.0.1:{free_port()}/")
        if has_url
        else CalendarAddress(path)
    )
    listed = [SiteCalendar("room", each) for each in [*[CalendarAddress(path)] * 16, last]]
    batches = read_in_batches(listed, VIENNA.key, NOW.timestamp, Expander())
    assert [len(batch) async for batch in batches] == sizes
    assert [len(bookings_of(each)) for each in listed[:16]] == [1] * 16


def test_the_same_events_in_another_order_and_with_new_stamps_are_not_expanded_again():
    one, two = (booking(NOW + timedelta(n), NOW + timedelta(n + 1)) for n in (1, 3))
    stamped = one.replace("UID", "DTSTAMP:20270301T000000Z\r\nUID")
    first, second, other = (
        outline_of(calendar(*events).encode()).fingerprint
        for events in ((one, two), (two, stamped), (one,))
    )
    assert first == second != other


def test_any_weekly_rule_gives_the_days_that_counting_gives(tmp_path):
    draw, contents, expected = random.Random(1), {}, {}
    for name in map(str, range(60)):
        first = date(2026, 1, 5) + timedelta(draw.randrange(450))
        weekdays = {first.weekday(), *draw.sample(range(7), draw.randrange(3))}
        interval, hour = draw.randint(1, 3), draw.randint(4, 22)
        skipped = NOW.date() + timedelta(draw.randrange(14))
        names = ",".join(["MO", "TU", "WE", "TH", "FR", "SA", "SU"][day] for day in weekdays)
        contents[name] = calendar(
            event(
                f"DTSTART;TZID=Europe/Vienna:{first:%Y%m%d}T{hour:02}0000",
                "DURATION:PT1H",
                f"RRULE:FREQ=WEEKLY;INTERVAL={interval};BYDAY={names}",
                f"EXDATE;TZID=Europe/Vienna:{skipped:%Y%m%d}T{hour:02}0000",
            )
        )
        monday = first - timedelta(first.weekday())
        expected[name] = [
            day.replace(hour=hour)
            for day in (NOW + timedelta(n) for n in range(50))
            if day.weekday() in weekdays
            and first <= day.date() != skipped
            and (day.date() - monday).days // 7 % interval == 0
        ]
    read = read_all(tmp_path, contents)
    assert {n: [start for start, _ in bookings_of(c, 50)] for n, c in read.items()} == expected


def test_no_damage_to_a_calendar_stops_its_reader_or_shows_a_title(tmp_path):
    draw, contents = random.Random(2), {}
    texts = [content for content, _ in READ.values() if isinstance(content, str)]
    for name in map(str, range(300)):
        text = draw.choice(texts)
        at = draw.randrange(len(text))
        contents[name] = text[:at] + draw.choice(["", *";:=,/\n 09TZ-"]) + text[at + 1 :]
    causes = [each.cause for each in read_all(tmp_path, contents).values()]
    assert 30 < sum(map(bool, causes)) < 270
    assert not [cause for cause in causes if "reader ended" in cause or "hearing" in cause.lower()]
