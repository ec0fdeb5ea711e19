"""Prometheus metrics. They are read when scraped, so a message pays for none of them."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from zonecast import __version__
from zonecast.gateway.runtime.site import RunningSite
from zonecast.gateway.view import SiteView
from zonecast.inference.live.advisor import Advisor
from zonecast.inference.publication import SCORE_DAYS, SITE_ALARMS, ZONE_ALARMS

Samples = Iterable[tuple[Sequence[str], Any]]


@dataclass
class _One(Collector):
    metric: Metric

    def collect(self) -> Iterable[Metric]:
        return [self.metric]


async def render_metrics(site: RunningSite, view: SiteView) -> bytes:
    """One family at a time, which holds neither the event loop nor much memory."""
    parts = [generate_latest(ProcessCollector(registry=None))]
    core = site.engine.core
    for families in (_daemon(site, view), _alarms(core, view), _scorecard(core)):
        for metric in families:
            parts.append(generate_latest(_One(metric)))
            await asyncio.sleep(0)
    return b"".join(parts)


def _daemon(site: RunningSite, view: SiteView) -> Iterator[Metric]:
    traffic, links = site.engine.traffic, view.links()
    yield _counter("messages_received", "Device messages received", traffic.received)
    yield _counter("messages_rejected", "Payloads or values refused", traffic.rejected)
    yield _counter("ticks", "Forecasts of the whole site", site.ticks)
    yield _gauge("last_tick_timestamp_seconds", "When the last was issued", site.last_tick_at)
    yield _gauge("healthy", "1 while /healthz answers 200", not view.problems())
    yield _gauges("link_up", "1 while connected", ["link"], (([k], v) for k, v in links.items()))
    versions = [([__version__, site.bundle.version], 1)]
    yield _gauges("info", "Versions in use", ["version", "model"], versions)
    yield _gauge("outbox_pending", "Queued for ThingsBoard", view.outbox_pending() or 0)
    if uplink := site.uplink:
        yield _counter("outbox_delivered", "Acknowledged by ThingsBoard", uplink.delivered)
        dropped = CounterMetricFamily("zonecast_outbox_dropped", "Given up", labels=["reason"])
        for reason, count in uplink.dropped.items():
            dropped.add_metric([reason], count)
        yield dropped


def _alarms(core: Advisor, view: SiteView) -> Iterator[Metric]:
    values = view.site_values()
    for key in ("zones", "zones_set_back", "zones_abstaining", "zones_in_alarm"):
        yield _gauge(key, "A count of zones", values[key])
    of_site = (([key.removeprefix("alarm_")], values[key]) for key in SITE_ALARMS)
    yield _gauges("site_alarm", "1 while raised", ["alarm"], of_site)
    of_zones = (
        ([zone.name, key.removeprefix("alarm_")], 1)
        for zone in core.zones
        for key in ZONE_ALARMS
        if zone.flags.get(key)
    )
    yield _gauges("zone_alarm", "Present while raised", ["zone", "alarm"], of_zones)


def _scorecard(core: Advisor) -> Iterator[Metric]:
    fallen_back = (
        ([zone.name, task], 1)
        for zone in core.zones
        for task in ("occupancy", "setpoint")
        if zone.flags.get(f"{task}_source") == "baseline"
    )
    yield _gauges("zone_on_baseline", "Present while so", ["zone", "task"], fallen_back)
    site = core.scores or {}
    for figure in dict.fromkeys(key.rpartition("_")[0] for key in site):
        keys = {f"{figure}_{days}d": str(days) for days in SCORE_DAYS}
        of_site = (([days], site[key]) for key, days in keys.items() if key in site)
        yield _gauges(f"site_{figure}", "From the live scorecard", ["days"], of_site)
        of_zones = (
            ([zone.name, days], zone.report.scores[key])
            for zone in core.zones
            for key, days in keys.items()
            if zone.report and key in zone.report.scores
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
