// One zone's row of the list: its state and why, its room, and its next 24 hours.

import { make } from "./dom.js";
import * as format from "./format.js";
import { reasonAndEnd, statePill, windowEnd, windowKind, zoneAddress } from "./parts.js";

const SHADES = 12;

export const rowHead = (timeline) => [
  make("span.name", {}, "Zone"), make("span.state", {}, "Now"),
  make("span.reading", {}, "Room now"), timeline.axis(3),
];

export const row = (zone, timeline) =>
  make("a.row", { href: zoneAddress(zone.zone), "data-key": `row ${zone.zone}` },
    make("bdi.name", {}, zone.zone),
    make("span.state", {}, statePill(zone)),
    make("span.reason", {}, reasonAndEnd(zone)),
    make("span.reading", {}, format.temperature(zone.current.temperature)),
    strip(zone, timeline),
    zone.alarms.length + zone.muted.length > 0 &&
      make("span.troubles", {},
        zone.alarms.map(({ text }) => make("span", {}, make("b.flag", { "aria-hidden": "true" }, "!"), text)),
        zone.muted.map(({ text }) => make("span.note", {}, `Muted: ${text}`))));

function strip(zone, timeline) {
  const windows = zone.empty_windows ?? [];
  const chances = zone.forecast?.p_occupied;
  if (!chances && !windows.length) return make("span.strip.blank");
  const spans = windows.map((window) => `Empty from ${format.moment(window.start)} ${windowEnd(window)}`);
  return make("span.strip",
    {
      role: "img",
      "aria-label": spans.join(". ") || "No empty window",
      style: chances && `background-image:${shading(zone.forecast, timeline)}`,
    },
    windows.map((window, index) =>
      timeline.bar(windowKind(window), window.start, window.end, spans[index])));
}

/** One gradient with hard stops, in place of 96 elements. */
function shading({ t0, step_s, p_occupied }, timeline) {
  const shades = p_occupied.map((chance) => Math.round(chance * SHADES) / SHADES);
  const stops = shades.flatMap((shade, step) => {
    if (shade === shades[step + 1]) return [];
    const end = timeline.percent(t0 + (step + 1) * step_s * 1000);
    return `rgb(var(--heat) / ${shade.toFixed(2)}) 0 ${end}%`;
  });
  return `linear-gradient(90deg,${stops},transparent 0)`;
}
