"""Prometheus metrics. They are read when scraped, so a message pays for none of them."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from zonecast import __version__
from zonecast.gateway.site import Site
from zonecast.gateway.view import SiteView
from zonecast.inference.publication import SITE_ALARMS, ZONE_ALARMS
from zonecast.inference.reports import Values

Samples = Iterable[tuple[Iterable[str], Any]]


class SiteCollector(Collector):
    def __init__(self, site: Site, view: SiteView, values: Values) -> None:
        self._site = site
        self._view = view
        self._values = values

    def collect(self) -> Iterator[Metric]:
        yield from self._daemon()
        yield from self._advice()
        if uplink := self._site.uplink:
            yield _counter("outbox_delivered", "Acknowledged by ThingsBoard", uplink.delivered)
            dropped = CounterMetricFamily("zonecast_outbox_dropped", "Given up", labels=["reason"])
            for reason, count in dict(uplink.dropped).items():
                dropped.add_metric([reason], count)
            yield dropped

    def _daemon(self) -> Iterator[Metric]:
        site, traffic = self._site, self._site.engine.traffic
        yield _counter("messages_received", "Device messages received", traffic.received)
        yield _counter("messages_rejected", "Payloads or values refused", traffic.rejected)
        yield _counter("ticks", "Forecasts of the whole site", site.ticks)
        yield _gauge(
            "outbox_pending", "Queued for ThingsBoard", [], [([], self._view.outbox_pending() or 0)]
        )
        yield _gauge("healthy", "1 while /healthz is", [], [([], not self._view.problems())])
        yield _gauge("last_tick_timestamp_seconds", "The last tick", [], [([], site.last_tick_at)])
        yield _gauge("link_up", "1 while connected", ["link"], _by_key(self._view.links()))
        versions = [([__version__, site.bundle.version], 1)]
        yield _gauge("info", "Versions in use", ["version", "model"], versions)

    def _advice(self) -> Iterator[Metric]:
        values, zones = self._values, self._site.engine.core.zones
        for key in ("zones", "zones_set_back", "zones_abstaining", "zones_in_alarm"):
            yield _gauge(key, "A count of zones", [], [([], values[key])])
        alarms = {key.removeprefix("alarm_"): values[key] for key in SITE_ALARMS}
        yield _gauge("site_alarm", "1 while raised", ["alarm"], _by_key(alarms))
        raised = (
            ([zone.name, key.removeprefix("alarm_")], 1)
            for zone in zones
            for key in ZONE_ALARMS
            if zone.flags.get(key)
        )
        yield _gauge("zone_alarm", "Present while raised", ["zone", "alarm"], raised)
        fallen_back = (
            ([zone.name, task], 1)
            for zone in zones
            for task in ("occupancy", "setpoint")
            if zone.flags.get(f"{task}_source") == "baseline"
        )
        yield _gauge("zone_on_baseline", "Present while so", ["zone", "task"], fallen_back)
        site_scores = _scores([], self._site.engine.core.scores or {})
        yield _gauge("site_score", "The live scorecard", ["figure", "days"], site_scores)
        zone_scores = (
            sample
            for zone in zones
            if zone.report
            for sample in _scores([zone.name], zone.report.scores)
        )
        yield _gauge("zone_score", "The live scorecard", ["zone", "figure", "days"], zone_scores)


def render_metrics(site: Site, view: SiteView, values: Values) -> bytes:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(SiteCollector(site, view, values))
    return generate_latest(registry)


def _counter(name: str, text: str, value: float) -> Metric:
    return CounterMetricFamily(f"zonecast_{name}", text, value)


def _gauge(name: str, text: str, labels: list[str], samples: Samples) -> Metric:
    gauge = GaugeMetricFamily(f"zonecast_{name}", text, labels=labels)
    for label_values, value in samples:
        gauge.add_metric(list(label_values), value)
    return gauge


def _by_key(values: Mapping[str, Any]) -> Samples:
    return (([key], value) for key, value in values.items())


def _scores(labels: list[str], scores: Mapping[str, Any]) -> Samples:
    return (([*labels, *key[:-1].rsplit("_", 1)], value) for key, value in scores.items())
