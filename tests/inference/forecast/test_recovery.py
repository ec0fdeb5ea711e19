import numpy as np
import pytest

from tests.support.forecasting import table_of
from tests.support.shared import data_set
from zonecast.bins import Table
from zonecast.history import read_history
from zonecast.inference.forecast.recovery import DEFAULT_RATE, MAX_BINS, Recovery
from zonecast.inference.ticks import COOL, HEAT
from zonecast.signals import SETPOINTS, Mode, Signal


def mornings(rates, hours=6):
    """A room at 17 °C that is set to 21 °C for some hours, once for each of its warm-up rates."""
    bins = np.arange(4 * hours)
    rooms = [[17, 17, *np.minimum(17 + rate * bins / 4, 21)] for rate in rates]
    setpoints = [17, 17, *[21] * len(bins)] * len(rates)
    return {"temperature": np.append(rooms, 17), "heat_setpoint": np.append(setpoints, 17)}


def learn(zone, skipping=()):
    table, recovery = table_of(zone), Recovery(1)
    for position, values in enumerate(table.values):
        if position not in skipping:
            recovery.observe(table.first_bin + position, values)
    return recovery


def test_a_zone_has_the_cautious_default_until_it_has_recovered_three_times():
    recovery = learn(mornings([2, 2]))
    assert not recovery.learned.any()
    assert recovery.rates[0] == pytest.approx([DEFAULT_RATE, DEFAULT_RATE])


def test_the_rate_is_the_median_of_the_last_ten_recoveries():
    recovery = learn(mornings([4] * 12 + [1, 1, 1, 1, 1, 2, 2, 2, 2, 4]))
    assert recovery.learned[0].tolist() == [True, False]
    assert recovery.rates[0, HEAT] == pytest.approx(1.5)


def test_cooling_down_is_learned_apart_from_warming_up():
    warming = mornings([2, 2, 2])
    zone = {
        "temperature": 45 - warming["temperature"],
        "cool_setpoint": 45 - warming["heat_setpoint"],
    }
    assert learn(zone).rates[0, [HEAT, COOL]] == pytest.approx([DEFAULT_RATE, 2])


@pytest.mark.parametrize("hours", [2, 10])
def test_unfinished_recoveries_count(hours):
    assert learn(mornings([0.3, 0.3, 0.3, 4], hours)).rates[0, HEAT] == pytest.approx(0.3, abs=0.01)


def test_a_room_that_never_warms_still_has_a_rate_to_divide_by():
    assert 0 < learn(mornings([-0.2] * 3)).rates[0, HEAT] <= 0.1


@pytest.mark.parametrize("state", [{"mode": Mode.OFF}, {"mode": Mode.COOL}, {"window_open": 1}])
def test_nothing_is_learned_with_the_heating_off_or_the_window_open(state):
    assert not learn(mornings([2] * 5) | state).learned.any()


def test_what_happened_during_a_gap_is_not_timed():
    assert not learn(
        mornings([1] * 3), skipping=[n for n in range(80) if 4 <= n % 26 < 24]
    ).learned.any()


def real_recoveries(name, target):
    """Yield (°C to gain, learned rate, hours that it lasted, whether it finished)."""
    path, timezone, _ = data_set(name)
    table, sign = Table.of(read_history(path, timezone)), (1, -1)[target]
    setpoint = sign * table.values[..., SETPOINTS[target]]
    shortfall = setpoint - sign * table.values[..., Signal.TEMPERATURE]
    starts = (np.diff(setpoint, axis=0, prepend=np.nan) >= 0.95) & (shortfall >= 0.8)
    recovery = Recovery(len(table.zones))
    for position, values in enumerate(table.values):
        for zone in np.flatnonzero(starts[position]):
            ahead = np.s_[position : position + MAX_BINS + 1, zone]
            wanted = setpoint[ahead] >= setpoint[position, zone] - 0.3
            ended = ~wanted | ~(shortfall[ahead] > 0.3)
            bins = ended.argmax() if ended.any() else len(ended) - 1
            finished = wanted[bins] and shortfall[ahead][bins] <= 0.3
            yield shortfall[position, zone] - 0.3, recovery.rates[zone, target], bins / 4, finished
        recovery.observe(table.first_bin + position, values)


@pytest.mark.accept
def test_real_rooms_are_less_often_late_than_at_one_degree_an_hour(capsys):
    late = np.zeros(2)
    for name, target in (
        ("fraunhofer-flat", HEAT),
        ("nest-spring", HEAT),
        ("nest-spring", COOL),
        ("ecobee-summer", COOL),
    ):
        degrees, rate, hours, finished = np.array([*real_recoveries(name, target)]).T
        minutes_late = 60 * (hours - np.stack([degrees / rate, degrees]))
        error = np.median(np.abs(minutes_late[:, finished > 0]), axis=1)
        late += (too_late := (minutes_late > 15).sum(axis=1))
        with capsys.disabled():
            print(
                f"\n{name}, {('heat', 'cool')[target]}: {finished.sum():.0f} of {len(rate)} "
                f"finished; learned / 1 °C per hour: median error {error[0]:.0f} / {error[1]:.0f} "
                f"min, over 15 min late {too_late[0]} / {too_late[1]}"
            )
    assert late[0] < late[1]
