// The zone view: its advice, the forecast against what happened, and the reasons.

import { Chart } from "./chart.js";
import { showThermostats } from "./control.js";
import { byId, fill, make } from "./dom.js";
import * as format from "./format.js";
import { Timeline, attention, note, pill, scorecard, statePill, table, tile } from "./parts.js";

const SETPOINTS = [
  { kind: "heat", name: "Heating", signal: "heat_setpoint", key: "from" },
  { kind: "cool", name: "Cooling", signal: "cool_setpoint", key: "to" },
];
const CHANCE_SCALE = { low: 0, high: 1, marks: [0, 0.5, 1], label: format.percent, place: Number };

const occupancyChart = new Chart(byId("occupancy"));
const setpointChart = new Chart(byId("setpoints"));

/** `zone` is the API's answer, which is `{error}` for an unknown name. */
export function showZone(name, zone, control) {
  fill(byId("zone-name"), make("bdi", {}, name));
  fill(byId("zone-state"), zone.state && statePill(zone));
  fill(byId("zone-reason"), format.capitalised(zone.error ?? zone.setback_reason ?? ""));
  byId("zone-body").hidden = Boolean(zone.error);
  if (zone.error) return;
  fill(byId("zone-attention"), zone.attention.length > 0 && attention(zone.attention));
  fill(byId("zone-tiles"), tiles(zone));
  showThermostats(zone, control);
  showCharts(zone);
  fill(byId("explanation"), zone.explanation.map((sentence) => make("li", {}, sentence)));
  fill(byId("windows"), windows(zone.empty_windows ?? []));
  fill(byId("devices"), devices(zone.devices));
  fill(byId("zone-scorecard"), scorecard(zone));
}

function tiles(zone) {
  const source = (value, from, lack) => {
    if (value == null) return lack;
    return from === "baseline" ? "from the baseline, which scored better" : "for the coming 15 minutes";
  };
  return [
    tile("Room", format.temperature(zone.temperature),
      (zone.heat_setpoint ?? zone.cool_setpoint) != null &&
        `set to ${format.setpoints(zone.heat_setpoint, zone.cool_setpoint)}`),
    tile("Recommended setpoints",
      zone.state === "expired" ? format.UNKNOWN : format.setpoints(zone.recommended_from, zone.recommended_to),
      recommendation(zone)),
    tile("Predicted setpoints", format.setpoints(zone.predicted_from, zone.predicted_to),
      source(zone.predicted_from ?? zone.predicted_to, zone.setpoint_source, "no setpoint is known")),
    tile("Chance of occupancy", format.finePercent(zone.p_occupied),
      source(zone.p_occupied, zone.occupancy_source, "presence is not known")),
    tile(zone.state === "expired" ? "Advice ended" : "Advice holds until",
      zone.ts ? format.moment(zone.valid_until) : format.UNKNOWN,
      zone.ts ? `issued ${format.moment(zone.ts)}` : "none has been issued yet"),
  ];
}

function recommendation(zone) {
  if (zone.state === "expired") return "the advice has ended";
  if ((zone.recommended_from ?? zone.recommended_to) == null) return "no setpoint is known";
  return zone.state === "set back" ? "a setback, to hold now" : "the occupant’s own";
}

function showCharts({ past, forecast, empty_windows }) {
  const timeline = new Timeline(format.stepStart() - format.DAY, format.stepStart() + format.DAY);
  const starts = Array.from({ length: (2 * format.DAY) / format.STEP }, (_, step) =>
    timeline.start + step * format.STEP);
  const at = (values, t0, ms) => values?.[(ms - t0) / format.STEP];
  const happened = (signal) => starts.map((ms) => at(past?.happened[signal], past?.t0, ms));
  const predicted = (key) =>
    starts.map((ms) => at(past?.predicted[key], past?.t0, ms) ?? at(forecast?.[key], forecast?.t0, ms));
  const isEmpty = (ms) =>
    ms < forecast?.t0
      ? at(past?.predicted.empty, past?.t0, ms)
      : empty_windows?.some(({ start, end }) => start < ms + format.STEP && ms < end);

  const state = (kind, label, values) => ({ kind, label, values, isState: true, show: format.yesOrNo });
  const [occupied, chances, empty] = [happened("occupied"), predicted("p_occupied"), starts.map(isEmpty)];
  const unknown = starts.map((ms, step) => ms < format.stepStart() && occupied[step] == null);
  byId("occupancy").hidden = [...occupied, ...chances].every((value) => value == null) && !empty.some(Boolean);
  occupancyChart.show(timeline, CHANCE_SCALE, [
    state("occupied", "Someone was there", occupied),
    ...(unknown.includes(true) ? [state("unknown", "Not known", unknown)] : []),
    { kind: "chance", label: "Forecast chance", values: chances, show: format.finePercent },
    state("window", "Empty window", empty),
  ]);

  const temperatures = [
    { kind: "room", label: "Room", values: happened("temperature") },
    ...SETPOINTS.flatMap(({ kind, name, signal, key }) => [
      { kind, label: `${name} setpoint`, values: happened(signal) },
      {
        kind: `${kind}.predicted`,
        label: `${name} forecast, 80% interval`,
        values: predicted(key),
        low: predicted(`${key}_low`),
        high: predicted(`${key}_high`),
      },
    ]),
  ].map((series) => ({ ...series, show: format.temperature }));
  const celsius = temperatures
    .flatMap(({ values, low, high }) => [values, low, high].flat())
    .filter((value) => value != null);
  byId("setpoints").hidden = !celsius.length;
  if (celsius.length) setpointChart.show(timeline, temperatureScale(celsius), temperatures);
}

function temperatureScale(celsius) {
  const [least, most] = [Math.min(...celsius), Math.max(...celsius)].map(format.inSiteUnit);
  const gap = [1, 2, 5, 10].find((size) => (most - least) / size <= 5) ?? 20;
  const [low, high] = [Math.floor(least / gap - 0.1) * gap, Math.ceil(most / gap + 0.1) * gap];
  const marks = Array.from({ length: (high - low) / gap + 1 }, (_, index) => low + index * gap);
  return { low, high, marks, label: (mark) => `${mark}°`, place: format.inSiteUnit };
}

function windows(list) {
  if (!list.length) return note("None in the next 24 hours.");
  const rows = list.map((window) => [
    [
      `${format.moment(window.start)} – ${format.moment(window.end)} `,
      make("span.note", {}, format.duration(window.end - window.start)),
      window.source === "declared" && [" ", pill("Declared vacant")],
    ],
    window.worthwhile
      ? format.setpoints(window.setback_from, window.setback_to)
      : "too short to be worth it",
    window.worthwhile ? format.moment(window.resume_at) : format.UNKNOWN,
    format.setpoints(window.restore_from, window.restore_to),
    format.finePercent(window.expected_conflict),
    window.overlap_kwh == null ? format.UNKNOWN : `${format.number(window.overlap_kwh, 1)} kWh`,
  ]);
  const columns = ["When", "Set back to", "Restore at", "Restore to", "Expected conflict", "Usual load"];
  const isMetered = list.some((window) => window.overlap_kwh != null);
  return [
    table(columns, rows),
    isMetered && note("The usual load is what the meter tends to show in that time. It is not a saving."),
  ];
}

function devices(list) {
  if (!list.length) return note("No device has been heard yet.");
  const rows = list.map((device) => [
    [make("bdi", {}, device.device), " ", make("span.note", {}, `on ${device.link}`)],
    device.state === "ok"
      ? pill("OK", "good")
      : pill(format.capitalised(device.state), device.state === "not heard yet" ? "quiet" : "bad"),
    format.ago(device.last_heard),
    Object.entries(device.values)
      .map(([signal, value]) => `${signal.replaceAll("_", " ")} ${format.reading(value, signal)}`)
      .join(", "),
  ]);
  return table(["Device", "State", "Last heard", "Values"], rows);
}
