"""The pauses between reads of an MQTT connection."""

from zonecast.gateway.links.batching import ReadPacer


def pauses_ms(pacer, batches):
    """Read as a connection does: each read follows the pause that the last one asked for."""
    pauses = [0]
    for batch in batches:
        pauses.append(round(1000 * pacer.pause_after(batch, after_pause=bool(pauses[-1]))))
    return pauses[1:]


def idle_pacer():
    return ReadPacer(cpu_time=lambda: 0)


def at_longest_pause():
    pacer = idle_pacer()
    assert pauses_ms(pacer, [1, 2] * 5)[-1] == 56
    return pacer


def test_steady_traffic_lengthens_the_pause_up_to_a_limit():
    assert pauses_ms(idle_pacer(), [1, 2] * 5) == [8, 16, 24, 32, 40, 48, 56, 56, 56, 56]


def test_a_link_that_falls_quiet_is_read_at_once_and_starts_again_from_short_pauses():
    assert pauses_ms(at_longest_pause(), [0, 1]) == [0, 8]


def test_a_brokers_queue_is_emptied_before_the_next_pause():
    assert pauses_ms(at_longest_pause(), [20, 20, 3, 2]) == [0, 0, 0, 56]


def test_a_whole_batch_that_comes_in_two_reads_still_shows_a_queue():
    assert pauses_ms(at_longest_pause(), [20, 12, 8, 12, 1]) == [0, 0, 0, 0, 56]


def test_an_empty_read_within_a_queue_keeps_the_pause():
    assert pauses_ms(at_longest_pause(), [20, 0, 1, 1]) == [0, 0, 0, 56]


def test_a_pause_in_which_too_much_gathered_is_cut_to_a_quarter():
    assert pauses_ms(at_longest_pause(), [20] * 6 + [1, 1])[-2:] == [0, 14]


def test_a_broker_with_a_low_limit_of_its_own_is_recognised_by_reaching_it_again_and_again():
    assert pauses_ms(idle_pacer(), [5] * 8 + [2]) == [8, 16, 24, 32, 40, 0, 0, 0, 48]


def test_pauses_stay_short_while_the_process_has_other_work():
    used_s = 0
    pacer = ReadPacer(cpu_time=lambda: used_s)
    assert pauses_ms(pacer, [1, 2] * 5)[-1] == 56
    used_s += 0.002
    assert pacer.pause_after(1, after_pause=True) == 0.056
    used_s += 0.03
    assert pacer.pause_after(1, after_pause=True) == 0.008
