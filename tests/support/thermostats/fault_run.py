"""A night of arrivals, departures and faults, in rounds that each end with an outage.

The seed fixes the draws. What they hit also depends on the real processes' timing.

Only what nobody could tell from its opposite is avoided:

- a turn of the dial to a value that was just commanded: for 30 minutes if the command went
  unanswered, 20 if it was a setback, and 30 seconds otherwise; and a command that comes late or
  again after those times, which is the same thing seen from the other side;
- a turn that looks like the thermostat's answer to a setback that it has not taken: to that value
  rounded, or part of the way to it straight after the command or a wake-up, as at a limit;
- a turn that is never reported: its bridge is down or drops the report, or the daemon is away, or
  dies within a second, and the report will be neither retained nor to be had by asking. That is so
  behind Z-Way's built-in app, and where a command on its way will have overwritten the turn;
- behind that app, a stray command that lands while the daemon is away, which is as unseen;
- a turn to within 1 °C of a command that is about to be repeated, since a person who presses a key
  down and up again looks the same.
"""

import time
from collections import Counter
from functools import partial
from math import inf

STEP_S = 30
UNANSWERED_S, SETBACK_S, RESTORE_S = 30 * 60, 20 * 60, 30
LATEST_S = 10 * 60
"""The longest delay of a command, which leaves a valve time to wake within `SETBACK_S`."""
ALARM_S, ANSWER_S = 120, 15
NOTICE_S = 2 * STEP_S
"""For a read-back, and for the alarm's own timer, to come round while the clock leaps."""
BUSY_STEPS = 12
TO_DISK_S = 1


class FaultRun:
    """`faults` counts by kind those that struck; `met` those of them that met a setback."""

    def __init__(self, site, random, step_takes_s):
        """A step takes some real time on both sides of its leap, for commands and answers."""
        self.site, self.building, self.daemon = site, site.building, site.daemon
        self.random, self._step_takes_s = random, step_takes_s
        self.faults, self.met = Counter(), Counter()
        self.arrivals_at_a_setback = 0
        self.ever_set_back, self.ever_in_alarm, self.neglected = set(), set(), set()
        self._off_since = {}
        self._is_heard = True
        self._lands_by, self._to_repeat = {}, {}
        self._fleeting_turn_at = -inf

    def play_round(self, outage, each):
        """`each` is how many there are of each lesser fault."""
        for _ in range(each):
            self._spoil_a_setback(self._lose)
            self._spoil_a_setback(self._delay)
        self._wait_for_setbacks()
        lesser = [self._lose_restore, self._delay_restore, self._repeat_setback, self._turn_a_dial]
        plan = [*lesser * each, self._repeat_restore, self._restart_a_controller]
        steps = [self.random.randrange(BUSY_STEPS) for _ in plan]
        for step in range(BUSY_STEPS):
            for fault, due in zip(plan, steps, strict=True):
                if due == step:
                    fault()
            self._let_some_in(len(self.building.rooms) / 200)
            self._step()
        outage()

    def finish(self):
        """The faults end and everybody comes in. Hourly retries have time to come round."""
        with self.building.lock:
            for thermostat in self.building.thermostats:
                thermostat.mishaps.clear()
        for _ in range((LATEST_S + 120) // STEP_S):
            self._step()
        for room in self.building.rooms:
            room.occupied_until = inf
            self.building.set_occupied(room, True)
        for _ in range(4):
            self._step()
        for _ in range(36):
            self._step(120)

    # Outages.

    def kill_the_daemon(self):
        self._outage("kill -9", self.daemon.kill, self.site.start)

    def restart_the_broker(self):
        def stop():
            self.site.broker.stop()
            assert self.site.reaches(lambda: not self.building.is_connected)

        def start():
            self.site.broker.start()
            assert self.site.reaches(lambda: self.building.is_connected)
            self.site.round_trip()

        self._outage("broker restart", stop, start)

    def _outage(self, kind, stop, start):
        """It strikes with restores on their way, and people come and turn dials meanwhile."""
        self._count(kind, any(t.is_set_back for t in self.building.thermostats))
        with self.building.lock:
            self._is_heard = False
            for thermostat in self.building.thermostats:
                if thermostat.wake_up_s and not thermostat.bridge.can_be_caught_up_with:
                    thermostat.bridge.wake(thermostat)
        self.site.round_trip()
        time.sleep(max(0, self._fleeting_turn_at + TO_DISK_S - time.monotonic()))
        self._let_some_in(2)
        stop()
        self._note_for_all(f"[{kind}")
        self._let_some_in(2)
        self._turn_a_dial()
        self.daemon.set_time(self.daemon.now() + self.random.choice([5, 30, 120]))
        self.building.catch_up()
        start()
        self._note_for_all("over]")
        self._is_heard = True
        self._doubt_answers(self.building.thermostats)
        self._off_since.clear()  # no alarm can be asked of a daemon that is away

    def _restart_a_controller(self):
        if not (waiting := self._pick(_waits_set_back)):
            return
        bridge = waiting.bridge
        with self.building.lock:
            set_back = [t for t in bridge.thermostats if t.is_set_back]
            self._count("controller restart", bool(set_back))
            for thermostat in bridge.thermostats:
                self.building.note(thermostat, "loses its bridge")
            bridge.stop(cleanly=self.random.random() < 0.5)
            self._doubt_answers(bridge.thermostats)
            self.building.after(self.random.choice([20, 60, 240]), bridge.start)
            for thermostat in self.random.sample(set_back, min(2, len(set_back))):
                self._arrive(thermostat.room)

    def _note_for_all(self, what):
        for thermostat in self.building.thermostats:
            self.building.note(thermostat, what)

    def _doubt_answers(self, thermostats):
        for thermostat in thermostats:
            for command in thermostat.commands:
                command.is_answered &= self.daemon.now() - command.time > 300

    # Commands that go astray.

    def _spoil_a_setback(self, mishap):
        if thermostat := self._pick(lambda t: not (t.is_set_back or t.room.is_occupied)):
            thermostat.mishaps.append(partial(mishap, thermostat))

    def _lose_restore(self):
        """Four in a row outlast the quick retries, and so call for the alarm."""
        if thermostat := self._pick(_waits_set_back):
            lose = partial(self._lose, thermostat)
            more = self.random.choice([0, 1, 3])
            thermostat.mishaps.extend([lose, *[partial(lose, is_new=False)] * more])
            self._arrive(thermostat.room)

    def _delay_restore(self):
        if thermostat := self._pick(_waits_set_back):
            thermostat.mishaps.append(partial(self._delay, thermostat))
            self._arrive(thermostat.room)

    def _lose(self, thermostat, command, is_new=True):
        """Before the bridge, or after its echo."""
        if is_new:
            self._count("lost", command.is_setback or thermostat.is_set_back)
        self.building.note(thermostat, "loses that")
        if self.random.random() < 0.5:
            thermostat.bridge.deliver(thermostat, command, is_heard=False)

    def _delay(self, thermostat, command):
        """A setback is overtaken by an arrival, and a restore at times by a turn of the dial."""
        self._count("late", command.is_setback or thermostat.is_set_back)
        delay_s = self.random.uniform(STEP_S, LATEST_S)
        self.building.note(thermostat, f"will get that {delay_s:.0f} s late")
        self._land_after(delay_s, thermostat.bridge.deliver, thermostat, command)
        if command.is_setback:
            self.building.after(delay_s / 2, partial(self._arrive, thermostat.room))
        elif self.random.random() < 0.5:
            self.building.after(delay_s / 2, partial(self._turn, thermostat))

    def _repeat_setback(self):
        def is_fresh(thermostat):
            age_s = self.daemon.now() - thermostat.commands[-1].time
            return thermostat.commands[-1].is_setback and age_s < LATEST_S

        if thermostat := self._pick(lambda t: _waits_set_back(t) and is_fresh(t)):
            setback = self._to_repeat[thermostat] = thermostat.commands[-1]
            self._arrive(thermostat.room)
            self._land_after(self.random.uniform(1, 120), self._repeat, thermostat, setback)

    def _repeat_restore(self):
        """It comes again just after the occupant has turned the dial."""
        if thermostat := self._pick(lambda t: _waits_set_back(t) and not t.wake_up_s):
            self._arrive(thermostat.room)
            self.site.reaches(lambda: not thermostat.is_set_back, 5)
            self.site.round_trip()
            restore = self._to_repeat[thermostat] = thermostat.commands[-1]
            self._turn(thermostat)
            self.site.round_trip()
            if self.daemon.now() - restore.time < RESTORE_S / 2:
                self._repeat(thermostat, restore)
            self.site.round_trip()

    def _repeat(self, thermostat, command):
        with self.building.lock:
            if thermostat.bridge.is_up:
                self._count("repeated", command.is_setback)
                self.building.note(thermostat, f"gets {command.value:g} again")
                thermostat.bridge.deliver(thermostat, command)

    def _land_after(self, delay_s, land, thermostat, command):
        def land_if_seen():
            if self._is_heard or thermostat.bridge.can_be_caught_up_with:
                land(thermostat, command)
            else:
                self._land_after(1, land, thermostat, command)

        due = self.daemon.now() + delay_s
        self._lands_by[thermostat] = max(due, self._lands_by.get(thermostat, due))
        self.building.after(delay_s, land_if_seen)

    # People.

    def _turn_a_dial(self):
        """Mostly one that is set back, by someone whom the sensor sees or not."""
        is_set_back = self.random.random() < 0.75
        if thermostat := self._pick(lambda t: t.is_set_back == is_set_back and self._reports(t)):
            with self.building.lock:
                if self.random.random() < 0.5:
                    self._arrive(thermostat.room)
                self._turn(thermostat)

    def _turn(self, thermostat):
        with self.building.lock:
            values = range(64, 77) if thermostat.unit == "F" else [n / 2 for n in range(36, 50)]
            taken = {thermostat.held, *self._just_commanded(thermostat)}
            doubts = self._is_key_press, self._looks_like_an_answer
            free = [v for v in values if not (v in taken or any(d(thermostat, v) for d in doubts))]
            if free and self._reports(thermostat):
                self._count("dial turn", thermostat.is_set_back)
                if self._is_fleeting(thermostat):
                    self._fleeting_turn_at = time.monotonic()
                self.building.turn_dial(thermostat, self.random.choice(free))

    def _reports(self, thermostat):
        bridge = thermostat.bridge
        is_sent = bridge.is_up and (bridge.qos or self.building.is_connected)
        return is_sent and (self._is_heard or not self._is_fleeting(thermostat))

    def _is_fleeting(self, thermostat):
        """Whether a turn now would leave no trace for a daemon that missed its report."""
        sent = (command.time for command in thermostat.commands[-1:])
        lands_by = max([self._lands_by.get(thermostat, -inf), *sent]) + thermostat.wake_up_s
        is_on_its_way = self.daemon.now() < lands_by + STEP_S
        return is_on_its_way or not thermostat.bridge.can_be_caught_up_with

    def _is_key_press(self, thermostat, value):
        command = self._to_repeat.get(thermostat)
        if command is None or abs(value - command.value) > 1:  # 2 °F are more than 1 °C
            return False
        lands_by = self._lands_by[thermostat] if command.is_setback else command.time
        return self.daemon.now() < lands_by + thermostat.wake_up_s + NOTICE_S

    def _looks_like_an_answer(self, thermostat, value):
        now, held = self.daemon.now(), thermostat.held
        for command in thermostat.commands:
            if command.is_setback and not command.is_answered:
                is_rounded = value % 1 == 0 and abs(value - command.value) <= 0.5
                if is_rounded and now - command.time <= UNANSWERED_S + NOTICE_S:
                    return True
        return any(
            command.is_setback
            and min(held, command.value) < value < max(held, command.value)
            and now - max(command.time, thermostat.woke_at) <= ANSWER_S + NOTICE_S
            for command in thermostat.commands[-1:]
        )

    def _just_commanded(self, thermostat):
        for command in thermostat.commands:
            answered_s = SETBACK_S if command.is_setback else RESTORE_S
            span_s = answered_s if command.is_answered else UNANSWERED_S
            if self.daemon.now() - command.time <= span_s + NOTICE_S:
                yield command.value

    def _let_some_in(self, expected):
        for _ in range(int(expected + self.random.random())):
            self._arrive(self.random.choice(self.building.rooms))

    def _arrive(self, room):
        with self.building.lock:
            self.arrivals_at_a_setback += not room.is_occupied and any(
                thermostat.is_set_back for thermostat in room.thermostats
            )
            stays_s = self.random.uniform(300, 1500)
            room.occupied_until = max(room.occupied_until, self.daemon.now() + stays_s)
            if not room.is_occupied:
                self.building.set_occupied(room, True)

    # Time, and the watch on occupied rooms.

    def _wait_for_setbacks(self):
        thermostats = self.building.thermostats
        for _ in range(60):
            self._step(60)
            if sum(t.is_set_back for t in thermostats) >= 0.4 * len(thermostats):
                return

    def _step(self, seconds=STEP_S):
        self.site.round_trip()
        time.sleep(self._step_takes_s / 2)
        self.site.pass_time(seconds)
        time.sleep(self._step_takes_s / 2)
        for room in self.building.rooms:
            if room.is_occupied and room.occupied_until < self.daemon.now():
                self.building.set_occupied(room, False)
        self._watch()

    def _watch(self):
        for thermostat in self.building.thermostats:
            if thermostat.is_set_back:
                self.ever_set_back.add(thermostat)
            if not _is_off_in_company(thermostat):
                self._off_since.pop(thermostat, None)
                continue
            off_s = self.daemon.now() - self._off_since.setdefault(thermostat, self.daemon.now())
            is_overdue = off_s > ALARM_S + thermostat.wake_up_s + NOTICE_S
            if is_overdue and thermostat not in self.neglected:
                self._demand_alarm(thermostat)

    def _demand_alarm(self, thermostat):
        """The clock stops leaping meanwhile, so that a slow machine is not taken for neglect."""
        has_alarm = partial(self.site.has_alarm, thermostat.room.name)
        if not self.site.reaches(lambda: has_alarm() or not _is_off_in_company(thermostat), 10):
            self.building.note(thermostat, "IS NEGLECTED")
            self.neglected.add(thermostat)
        elif has_alarm():
            self.ever_in_alarm.add(thermostat)

    def _pick(self, is_fit):
        with self.building.lock:
            fit = [t for t in self.building.thermostats if not t.mishaps and is_fit(t)]
            return self.random.choice(fit) if fit else None

    def _count(self, kind, meets_a_setback):
        self.faults[kind] += 1
        self.met[kind] += meets_a_setback


def _waits_set_back(thermostat):
    return thermostat.is_set_back and thermostat.bridge.is_up and not thermostat.room.is_occupied


def _is_off_in_company(thermostat):
    return thermostat.room.is_occupied and thermostat.is_set_back
