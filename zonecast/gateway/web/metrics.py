"""Prometheus metrics. They are read when scraped, so a message pays for none of them."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from zonecast import __version__
from zonecast.config.control import ControlMode
from zonecast.gateway.view import SiteView
from zonecast.inference.publication import (
    BASELINE,
    HEADLINES,
    SCORE_DAYS,
    SITE_ALARMS,
    SOURCE_KEYS,
    ZONE_ALARMS,
)
from zonecast.inference.ticks import Values

Samples = Iterable[tuple[Sequence[str], Any]]

_PROCESS = ProcessCollector(registry=None)


@dataclass
class _One(Collector):
    metric: Metric

    def collect(self) -> Iterable[Metric]:
        return [self.metric]


async def render_metrics(site: SiteView) -> bytes:
    """One family at a time, which holds neither the event loop nor much memory."""
    parts = [generate_latest(_PROCESS)]
    site.want_headlines()
    values, zones = site.site_values(), site.zone_figures()
    groups = (
        _daemon(site),
        _control(site),
        _alarms(values, zones, site.muted),
        _scorecard(values, zones),
    )
    for families in groups:
        for metric in families:
            parts.append(generate_latest(_One(metric)))
            await asyncio.sleep(0)
    return b"".join(parts)


def _daemon(site: SiteView) -> Iterator[Metric]:
    counters, links = site.counters(), site.links()
    yield _counter("messages_received", "Device messages received", counters.received)
    yield _counter("messages_rejected", "Payloads or values refused", counters.rejected)
    yield _counter("damaged_records", "Stored records or files found damaged", counters.damaged)
    yield _counter("ticks", "Forecasts of the whole site", counters.ticks)
    yield _gauge("last_tick_timestamp_seconds", "When the last was issued", counters.last_tick_at)
    yield _gauge("healthy", "1 while /healthz answers 200", not site.problems())
    yield _gauges("link_up", "1 while connected", ["link"], (([k], v) for k, v in links.items()))
    versions = [([__version__, site.bundle.version], 1)]
    yield _gauges("info", "Versions in use", ["version", "model"], versions)
    yield _counter("bins_dropped", "Closed bins that could not be stored", counters.bins_dropped)
    yield _gauge("outbox_pending", "Queued for ThingsBoard", site.outbox_pending() or 0)
    if counters.delivered is not None:
        yield _counter("outbox_delivered", "Acknowledged by ThingsBoard", counters.delivered)
        dropped = CounterMetricFamily("zonecast_outbox_dropped", "Given up", labels=["reason"])
        for reason, count in counters.dropped.items():
            dropped.add_metric([reason], count)
        yield dropped


def _control(site: SiteView) -> Iterator[Metric]:
    modes = (([mode.value], mode is site.settings.control.mode) for mode in ControlMode)
    yield _gauges("control_mode", "1 for the site file's", ["mode"], modes)
    yield _gauge(
        "site_paused", "1 while an operator or ThingsBoard says so", bool(site.actions.paused_by)
    )
    counts = Counter(action.kind.value for action in site.actions.in_force)
    yield _gauges("actions", "Those in force", ["kind"], (([k], n) for k, n in counts.items()))


def _alarms(
    site: Values, zones: Mapping[str, Values], muted: Callable[[str], Mapping[str, int]]
) -> Iterator[Metric]:
    for key in ("zones", "zones_set_back", "zones_abstaining", "zones_in_alarm"):
        yield _gauge(key, "A count of zones", site[key])
    of_site = (([key.removeprefix("alarm_")], site[key]) for key in SITE_ALARMS)
    yield _gauges("site_alarm", "1 while raised", ["alarm"], of_site)
    of_site = (([key.removeprefix("alarm_")], key in muted("")) for key in SITE_ALARMS)
    yield _gauges("site_alarm_muted", "1 while muted", ["alarm"], of_site)
    raised = [
        ([zone, key.removeprefix("alarm_")], key in muted(zone))
        for zone, values in zones.items()
        for key in ZONE_ALARMS
        if values.get(key)
    ]
    labels = ["zone", "alarm"]
    yield _gauges("zone_alarm", "Present while raised", labels, ((each, 1) for each, _ in raised))
    yield _gauges("zone_alarm_muted", "Present while raised, and 1 while muted", labels, raised)


def _scorecard(site: Values, zones: Mapping[str, Values]) -> Iterator[Metric]:
    fallen_back = (
        ([zone, task], 1)
        for zone, values in zones.items()
        for task, key in SOURCE_KEYS.items()
        if values.get(key) == BASELINE
    )
    yield _gauges("zone_on_baseline", "Present while so", ["zone", "task"], fallen_back)
    endings = tuple(f"_{days}d" for days in SCORE_DAYS)
    for figure in dict.fromkeys(key.rpartition("_")[0] for key in site if key.endswith(endings)):
        keys = {f"{figure}_{days}d": str(days) for days in SCORE_DAYS}
        of_site = (([days], site[key]) for key, days in keys.items() if key in site)
        if figure in HEADLINES:
            yield _gauges(
                f"site_{figure}", "From the report; savings are estimates", ["days"], of_site
            )
            continue
        yield _gauges(f"site_{figure}", "From the live scorecard", ["days"], of_site)
        of_zones = (
            ([zone, days], values[key])
            for zone, values in zones.items()
            for key, days in keys.items()
            if key in values
        )
        yield _gauges(f"zone_{figure}", "From the live scorecard", ["zone", "days"], of_zones)


def _counter(name: str, text: str, value: float) -> Metric:
    return CounterMetricFamily(f"zonecast_{name}", text, value)


def _gauge(name: str, text: str, value: Any) -> Metric:
    return GaugeMetricFamily(f"zonecast_{name}", text, value)


def _gauges(name: str, text: str, labels: list[str], samples: Samples) -> Metric:
    gauge = GaugeMetricFamily(f"zonecast_{name}", text, labels=labels)
    for label_values, value in samples:
        gauge.add_metric(label_values, value)
    return gauge
