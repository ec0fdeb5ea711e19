// Zones × the next 24 hours, with search. Each row is a link to its zone.

import { byId, fill, make } from "./dom.js";
import * as format from "./format.js";
import { Timeline, statePill, windowKind, zoneAddress } from "./parts.js";

const ROWS_AT_A_TIME = 400;
const SHADES = 12;

const [map, search, filter, more] = ["map", "search", "filter", "more"].map(byId);
let zones = [];
let rowLimit = ROWS_AT_A_TIME;

export function showHeatMap(newZones) {
  if (newZones === zones) return;
  zones = newZones;
  draw();
}

function draw() {
  const timeline = new Timeline(format.stepStart(), format.stepStart() + format.DAY);
  const found = matchingZones();
  const shown = found.slice(0, rowLimit);
  const total = format.count(zones.length, "zone");
  fill(byId("map-head"),
    make("span.name", {}, "Zone"), make("span.state", {}, "Now"),
    make("span.reading", {}, "Room"), timeline.axis(3));
  fill(map, shown.map((zone) => row(zone, timeline)));
  fill(byId("map-count"),
    !found.length ? "No zone matches."
      : shown.length < zones.length ? `${format.number(shown.length)} of ${total}` : total);
  more.hidden = shown.length === found.length;
}

const folded = (text) => text.normalize("NFKD").replace(/\p{Diacritic}/gu, "").toLowerCase();

function matchingZones() {
  const words = folded(search.value).split(/\s+/);
  return zones.filter((zone) => {
    const name = folded(zone.zone);
    const isWanted = filter.value === "attention"
      ? zone.attention.length
      : !filter.value || zone.state === filter.value;
    return isWanted && words.every((word) => name.includes(word));
  });
}

const row = (zone, timeline) =>
  make("a.row", { href: zoneAddress(zone.zone) },
    make("span.name", { title: zone.zone },
      zone.attention.length > 0 &&
        make("b.flag", { role: "img", title: zone.attention.join(". ") }, "!"),
      make("bdi", {}, zone.zone)),
    make("span.state", { title: zone.setback_reason }, statePill(zone)),
    make("span.reading", {}, format.temperature(zone.temperature)),
    strip(zone, timeline));

function strip(zone, timeline) {
  const windows = zone.empty_windows ?? [];
  const chances = zone.forecast?.p_occupied;
  if (!chances && !windows.length) return make("span.strip.blank", {}, zone.abstain_reason);
  const spans = windows.map(({ start, end }) => `Empty ${format.moment(start)} to ${format.moment(end)}`);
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

for (const control of [search, filter]) {
  control.addEventListener("input", () => {
    rowLimit = ROWS_AT_A_TIME;
    draw();
  });
}

more.addEventListener("click", () => {
  const firstNew = rowLimit;
  rowLimit += ROWS_AT_A_TIME;
  draw();
  map.children[firstNew].focus();
});

search.addEventListener("keydown", (event) => {
  if (event.key === "Enter") map.firstElementChild?.click();
  if (event.key === "ArrowDown") moveFocus(event, map.firstElementChild);
});

map.addEventListener("keydown", (event) => {
  if (event.key === "ArrowDown") moveFocus(event, event.target.nextElementSibling);
  if (event.key === "ArrowUp") moveFocus(event, event.target.previousElementSibling ?? search);
});

document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== search) moveFocus(event, search);
});

function moveFocus(event, target) {
  event.preventDefault();
  target?.focus();
}
