// A zone's last and next 24 hours: the forecast against what happened.

import { Chart } from "./chart.js";
import { byId } from "./dom.js";
import * as format from "./format.js";
import { Timeline, setbacksInUse } from "./parts.js";

const SETPOINTS = [
  { kind: "heat", name: "heating", signal: "heat_setpoint", key: "from" },
  { kind: "cool", name: "cooling", signal: "cool_setpoint", key: "to" },
];
const CHANCE_SCALE = { low: 0, high: 1, marks: [0, 0.5, 1], label: format.percent, place: Number };

const occupancyChart = new Chart(byId("occupancy"));
const setpointChart = new Chart(byId("setpoints"));

export function showCharts(zone) {
  const { past, forecast, empty_windows, periods, expected_temperature } = zone;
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
  const booked = starts.map((ms) =>
    periods.some(({ kind, state, start, end }) => kind === "comfortable" && state !== "released" && start <= ms && ms < end));
  const unknown = starts.map((ms, step) => ms < format.stepStart() && occupied[step] == null);
  byId("occupancy").hidden = [...occupied, ...chances].every((value) => value == null)
    && ![...empty, ...booked].some(Boolean);
  occupancyChart.show(timeline, CHANCE_SCALE, [
    state("occupied", "Someone was there", occupied),
    ...(unknown.includes(true) ? [state("unknown", "Not known", unknown)] : []),
    { kind: "chance", label: "Forecast chance", values: chances, show: format.finePercent },
    ...(booked.includes(true) ? [state("booked", "Booked or kept comfortable", booked)] : []),
    state("window", "Empty window", empty),
  ]);

  const temperatures = [
    { kind: "room", label: "Room", values: happened("temperature") },
    {
      kind: "room.expected",
      label: "Room, estimated if the advice is followed",
      values: starts.map((ms) => at(expected_temperature, forecast?.t0, ms)),
    },
    ...SETPOINTS.flatMap(({ kind, name, signal, key }) => [
      { kind, label: `Own ${name} setpoint`, values: happened(signal) },
      {
        kind: `${kind}.setback`,
        label: `${format.capitalised(name)} setback, as applied and as planned`,
        values: happened(`applied_${key}`).map((applied, step) => applied ?? plannedSetback(zone, key, starts[step])),
      },
      {
        kind: `${kind}.predicted`,
        label: `Expected ${name} setpoint, with its 80% range`,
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

function plannedSetback(zone, key, ms) {
  if (ms < format.stepStart() || zone.state === "expired") return null;
  if (ms === format.stepStart()) {
    const [recommended, own] = [zone[`recommended_${key}`], zone[`own_${key}`]];
    return zone.state === "set back" && recommended !== own ? recommended : null;
  }
  const window = zone.empty_windows?.find((each) =>
    each.worthwhile && each.start <= ms && ms < (each.open_ended ? each.end : each.resume_at));
  return window && (window.start > format.now() || zone.setback_recommended) ? setbacksInUse(zone, window)[key] : null;
}

function temperatureScale(celsius) {
  const [least, most] = [Math.min(...celsius), Math.max(...celsius)].map(format.inSiteUnit);
  const gap = [1, 2, 5, 10].find((size) => (most - least) / size <= 5) ?? 20;
  const [low, high] = [Math.floor(least / gap - 0.1) * gap, Math.ceil(most / gap + 0.1) * gap];
  const marks = Array.from({ length: (high - low) / gap + 1 }, (_, index) => low + index * gap);
  return { low, high, marks, label: (mark) => `${mark}°`, place: format.inSiteUnit };
}
