// The site view: what needs attention, the links, and the list of zones.

import { siteAttention } from "./attention.js";
import { byId, fill } from "./dom.js";
import * as format from "./format.js";
import { pill, scorecard, showsOwn, tile } from "./parts.js";
import { showZoneList } from "./zone_list.js";

export function showSite(site, zones) {
  fill(byId("site-name"), site.name);
  fill(byId("site-attention"), siteAttention(site, zones));
  fill(byId("site-tiles"), zoneTiles(zones), linksTile(site.links), outboxTile(site.outbox_pending));
  fill(byId("site-scorecard"), scorecard(site.values));
  showZoneList(zones);
}

function zoneTiles(zones) {
  const inState = (state) => zones.filter((zone) => zone.state === state).length;
  const [start, end] = [format.now(), format.now() + format.DAY];
  const windows = zones.flatMap((zone) => zone.empty_windows ?? []);
  const emptyMs = windows.reduce(
    (sum, window) => sum + Math.max(0, Math.min(window.end, end) - Math.max(window.start, start)), 0);
  const abstaining = inState("abstaining");
  const unapplied = zones.filter((zone) =>
    zone.state === "set back" && zone.current.own.some((value) => value != null) && showsOwn(zone)).length;
  const details = [
    `of ${format.count(zones.length, "zone")}`,
    unapplied && `${unapplied}\u00a0advised but not applied`,
    abstaining && `${abstaining}\u00a0abstaining`,
  ];
  return [
    tile("Set back now", format.number(inState("set back")), details.filter(Boolean).join(", ")),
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
