// The site view: what needs attention, the links, and the heat map.

import { byId, fill, make } from "./dom.js";
import * as format from "./format.js";
import { showHeatMap } from "./heatmap.js";
import { attention, pill, scorecard, tile, zoneAddress } from "./parts.js";

const NAMES_SHOWN = 3;

export function showSite(site, zones) {
  const items = [...site.attention, ...zoneAlarms(zones)];
  fill(byId("site-name"), site.name);
  fill(byId("site-attention"),
    items.length ? attention(items) : make("p.calm", {}, "Nothing needs attention."));
  fill(byId("site-tiles"), zoneTiles(zones), linksTile(site.links), outboxTile(site.outbox_pending));
  fill(byId("site-scorecard"), scorecard(site.values));
  showHeatMap(zones);
}

function zoneAlarms(zones) {
  const namesByAlarm = new Map();
  for (const zone of zones) {
    for (const alarm of zone.attention) {
      if (!namesByAlarm.has(alarm)) namesByAlarm.set(alarm, []);
      namesByAlarm.get(alarm).push(zone.zone);
    }
  }
  return [...namesByAlarm].map(([alarm, names]) => {
    const links = names.map((name) => make("a", { href: zoneAddress(name), dir: "auto" }, name));
    const others = links.slice(NAMES_SHOWN);
    return [
      `${alarm}:`,
      links.slice(0, NAMES_SHOWN),
      others.length > 0 &&
        make("details", {},
          make("summary", {}, `${format.number(others.length)} more`),
          make("div.names", {}, others)),
    ];
  });
}

function zoneTiles(zones) {
  const inState = (state) => zones.filter((zone) => zone.state === state).length;
  const [start, end] = [format.now(), format.now() + format.DAY];
  const windows = zones.flatMap((zone) => zone.empty_windows ?? []);
  const emptyMs = windows.reduce(
    (sum, window) => sum + Math.max(0, Math.min(window.end, end) - Math.max(window.start, start)), 0);
  const abstaining = inState("abstaining");
  return [
    tile("Set back now", format.number(inState("set back")),
      `of ${format.count(zones.length, "zone")}${abstaining ? `, ${abstaining}\u00a0abstaining` : ""}`),
    tile("Empty windows", format.number(windows.length),
      `covering ${format.percent(emptyMs / format.DAY / (zones.length || 1))} of the next 24\u00a0h`),
  ];
}

function linksTile(links) {
  const entries = Object.entries(links);
  const up = entries.filter(([, isUp]) => isUp).length;
  return tile("Links", `${up} of ${entries.length} up`,
    entries.map(([name, isUp]) => (isUp ? pill(name, "good") : pill(`${name} down`, "bad"))));
}

const outboxTile = (pending) =>
  tile("Outbox", format.number(pending),
    pending == null ? "ThingsBoard is not set up" : "waiting for ThingsBoard");
