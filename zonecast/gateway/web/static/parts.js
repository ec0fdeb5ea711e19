// Pieces that both views use.

import { make } from "./dom.js";
import * as format from "./format.js";

const ROUNDING_C = 0.3;
const STATE_TONES = { "set back": "good", expired: "bad", abstaining: "quiet", starting: "quiet" };

export const address = (fields) =>
  `#${new URLSearchParams(Object.entries(fields).filter(([, value]) => value))}`;

export const inAddress = (field) => new URLSearchParams(location.hash.slice(1)).get(field) ?? "";

export const zoneAddress = (zone) => address({ zone });

export const pill = (text, tone = "plain") => make(`span.pill.${tone}`, {}, text);

export const statePill = (zone) => pill(format.capitalised(zone.state), STATE_TONES[zone.state]);

export const note = (text) => make("p.note", {}, text);

export const tile = (label, value, detail) =>
  make("div.tile", {}, make("dt", {}, label), make("dd.value", {}, value), make("dd.note", {}, detail));

/** The window whose full setback is recommended now. */
export const windowInForce = (zone) =>
  (zone.state === "set back" && zone.setback_recommended ? zone.empty_windows[0] : null);

/** Whether its thermostats show their own setpoints, as far as is known. */
export const showsOwn = ({ current: { own, applied } }) =>
  own.every((value, way) => value == null || Math.abs(value - applied[way]) <= ROUNDING_C);

/** A window's heating and cooling setbacks, less any that the thermostats' modes do not use. */
export function setbacksInUse({ devices }, window) {
  const modes = devices.filter(({ values }) => "mode" in values).map(({ values }) => format.reading(values.mode, "mode"));
  const unless = (other, setback) =>
    (modes.length && modes.every((mode) => mode === other || mode === "off") ? null : setback);
  return { from: unless("cool", window.setback_from), to: unless("heat", window.setback_to) };
}

/** Why the zone is or is not set back, and until when if that is known. */
export function reasonAndEnd(zone) {
  const window = windowInForce(zone);
  const end = window && !window.open_ended ? `; restore at ${format.moment(window.resume_at)}` : "";
  return format.capitalised(zone.reason) + end;
}

export const windowEnd = (window) =>
  (window.open_ended ? "until a time not yet known" : `until ${format.moment(window.end)}`);

/** On a phone each row becomes a block, whose cells carry their own labels. */
export const table = (columns, rows) =>
  make("table", {},
    make("thead", {}, make("tr", {}, columns.map((name) => make("th", { scope: "col" }, name)))),
    make("tbody", {}, rows.map(([head, ...cells]) =>
      make("tr", {},
        make("th", { scope: "row" }, head),
        cells.map((cell, index) =>
          make("td", { "data-label": columns[index + 1] }, make("div", {}, cell)))))));

export const windowKind = (window) =>
  ["window", window.source === "declared" && "declared", !window.worthwhile && "brief"]
    .filter(Boolean).join(".");

/** A stretch of time, laid across the width of a plot. */
export class Timeline {
  constructor(start, end) {
    this.start = start;
    this.end = end;
  }

  percent(ms) {
    const share = Math.min(1, Math.max(0, (ms - this.start) / (this.end - this.start)));
    return Math.round(share * 1e5) / 1e3;
  }

  bar(kind, start, end, title) {
    const [left, right] = [this.percent(start), this.percent(end)];
    return right > left && make(`i.${kind}`, { style: `left:${left}%;right:${100 - right}%`, title });
  }

  /** Labels on the local clock's hours. Narrow screens show every other one. */
  axis(everyHours) {
    const labels = [];
    for (let ms = this.start + format.STEP; ms < this.end; ms += format.STEP) {
      const [hour, minute] = format.hourAndMinute(ms);
      const wouldOverhang = Math.abs(this.percent(ms) - 50) > 46;
      if (minute || hour % everyHours || wouldOverhang) continue;
      const kind = hour === 0 ? "day" : hour % (2 * everyHours) ? "minor" : "major";
      const text = hour === 0 ? format.weekday(ms) : format.time(ms);
      labels.push(make(`span.${kind}`, { style: `left:${this.percent(ms)}%` }, text));
    }
    return make("div.axis", {}, labels);
  }
}

const SCORES = [
  ["Time set back on the thermostat", "setback_share", format.finePercent],
  ["Time with a setback advised", "advised_share", format.finePercent],
  ["Empty time with a setback advised", "empty_advised_share", format.finePercent],
  ["Degree-hours set back", "degree_hours", format.degreeHours],
  ["Degree-hours advised", "degree_hours_advised", format.degreeHours],
  ["Arrivals that found the room off", "arrivals_off", format.finePercent],
  ["Time expected empty that was in use", "conflict", format.finePercent],
  ["Arrivals at a time expected empty", "arrivals_met", format.finePercent],
  ["Empty time that was foreseen", "captured", format.finePercent],
  ["Occupancy error (Brier)", "brier", (value) => format.number(value, 3), "schedule"],
  ["Setpoint error", "setpoint_mae", format.degrees, "hold"],
];
const BASELINES = { schedule: "for the usual schedule", hold: "for holding the setpoint" };
const SCORE_DAYS = [7, 28];

export function scorecard(values) {
  const scored = SCORES.filter(([, key]) => SCORE_DAYS.some((days) => `${key}_${days}d` in values));
  if (!scored.length) return note("Nothing is scored yet. Forecasts are scored after a zone’s first week.");
  const rows = scored.map(([label, key, show, baseline]) => [
    label,
    ...SCORE_DAYS.map((days) => {
      const other = values[`${key}_${baseline}_${days}d`];
      return [
        show(values[`${key}_${days}d`]),
        other != null && make("span.note", {}, ` against ${show(other)} ${BASELINES[baseline]}`),
      ];
    }),
  ]);
  return table(["Measure", ...SCORE_DAYS.map((days) => `Last ${days} days`)], rows);
}
