"""A comparison as text, as JSON and as a page."""

from collections.abc import Iterator

import msgspec

from zonecast.training.html import page as report
from zonecast.training.studies import occupancy_report, setpoint_report
from zonecast.training.studies.comparison import Comparison


def as_text(comparison: Comparison) -> str:
    parts: list[object] = ["\n".join(_verdicts(comparison))]
    if comparison.setpoints:
        parts += [setpoint_report.headline(comparison.setpoints), setpoint_report.UNEQUAL_INPUTS]
    if comparison.occupancy:
        parts += [occupancy_report.headline(comparison.occupancy), occupancy_report.RULE]
    return "\n\n".join(map(str, [*parts, "\n".join(comparison.notes)])).rstrip()


def as_json(comparison: Comparison) -> str:
    """A figure with nothing to count is null."""
    figures = {
        "bundle": comparison.bundle.version,
        "setpoints": comparison.setpoints.test.errors() if comparison.setpoints else {},
        "occupancy": comparison.occupancy.results() if comparison.occupancy else {},
        "verdicts": list(_verdicts(comparison)),
        "notes": comparison.notes,
    }
    return msgspec.json.format(msgspec.json.encode(figures).decode())


def as_page(comparison: Comparison, title: str) -> str:
    bundle = comparison.bundle
    sources = {source: None for model in bundle.models.values() for source in model.training_data}
    parts = [
        *(report.paragraph(report.element("strong", text)) for text in _verdicts(comparison)),
        report.paragraph(
            f"“zonecast” is bundle {bundle.version}, which adapts as the history passes and is not "
            f"fitted again here. It was trained on: {'; '.join(sources) or 'unnamed data'}."
        ),
        *map(report.paragraph, comparison.notes),
    ]
    if comparison.setpoints:
        parts += setpoint_report.section(comparison.setpoints)
    if comparison.occupancy:
        parts += occupancy_report.section(comparison.occupancy)
    return report.page(title, *parts)


def _verdicts(comparison: Comparison) -> Iterator[str]:
    if comparison.setpoints:
        yield setpoint_report.verdict(comparison.setpoints)
    if comparison.occupancy:
        yield occupancy_report.verdict(comparison.occupancy)
