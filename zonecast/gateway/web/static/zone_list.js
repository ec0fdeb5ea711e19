// The list of zones, by group, with its search and filters. The address holds what they are set to.

import { byId, fill, make } from "./dom.js";
import * as format from "./format.js";
import { Timeline, address, inAddress } from "./parts.js";
import { row, rowHead } from "./zone_row.js";

const ROWS_AT_A_TIME = 400;

const [map, search, group, filter, more] = ["map", "search", "group", "filter", "more"].map(byId);
let zones = [];
let drawnFor;

export function showZoneList(newZones) {
  if (newZones === zones && location.hash === drawnFor) return;
  zones = newZones;
  const groups = [...new Set([...zones.map((zone) => zone.group), inAddress("group")])].filter(Boolean);
  fill(group,
    make("option", {}, "All groups"),
    groups.map((name) => make("option", { value: name, "data-key": name }, name)));
  group.firstChild.value = "";
  group.hidden = !groups.length;
  for (const [control, field] of [[search, "find"], [group, "group"], [filter, "show"]]) {
    if (control.value !== inAddress(field)) control.value = inAddress(field);
  }
  draw();
}

function draw() {
  drawnFor = location.hash;
  const timeline = new Timeline(format.stepStart(), format.stepStart() + format.DAY);
  const isGrouped = !group.hidden && !search.value.trim();
  const found = isGrouped ? [...byGroup(matchingZones()).values()].flat() : matchingZones();
  const shown = found.slice(0, Number(inAddress("rows")) || ROWS_AT_A_TIME);
  const total = format.count(zones.length, "zone");
  const hadFocus = map.contains(document.activeElement);
  const members = byGroup(zones);
  fill(byId("map-head"), rowHead(timeline));
  fill(map, shown.map((zone, index) => [
    isGrouped && zone.group !== shown[index - 1]?.group && heading(zone.group, members.get(zone.group)),
    row(zone, timeline),
  ]));
  fill(byId("map-count"),
    !found.length ? "No zone matches."
      : shown.length < zones.length ? `${format.number(shown.length)} of ${total}` : total);
  more.hidden = shown.length === found.length;
  // Its zone has left the list. Enter must not open a neighbour.
  if (hadFocus && !map.contains(document.activeElement)) byId("map-count").focus({ preventScroll: true });
}

/** In the order of the points list, with the zones that have none last. */
function byGroup(list) {
  const groups = new Map([...zones.filter((zone) => zone.group), { group: null }].map((zone) => [zone.group, []]));
  for (const zone of list) groups.get(zone.group).push(zone);
  return groups;
}

function heading(name, members) {
  const setBack = members.filter((zone) => zone.state === "set back").length;
  return make("h3", { "data-key": `group ${name}` },
    make("bdi", {}, name ?? "In no group"), " ",
    make("span.note", {}, `${setBack} of ${members.length} set back`));
}

const folded = (text) => text.normalize("NFKD").replace(/\p{Diacritic}/gu, "").toLowerCase();
const wordsOf = (text) => text.match(/\p{L}+|\p{N}+/gu) ?? [];

/** Best first: the very name, then names with the most whole words, then the most beginnings. */
function matchingZones() {
  const typed = folded(search.value).trim();
  const [pieces, words] = [typed.split(/\s+/), wordsOf(typed)];
  const found = zones.filter((zone) =>
    isWanted(zone) && pieces.every((piece) => folded(zone.zone).includes(piece)));
  if (!typed) return found;
  const score = (zone) => {
    const name = folded(zone.zone);
    if (name === typed) return Infinity;
    const own = wordsOf(name);
    const fits = words.map((word) => 2 * own.includes(word) + own.some((each) => each.startsWith(word)));
    return fits.reduce((sum, fit) => sum + fit, -own.length / 1000);
  };
  return found.map((zone) => [score(zone), zone]).sort(([a], [b]) => b - a).map(([, zone]) => zone);
}

function isWanted(zone) {
  if (group.value && zone.group !== group.value) return false;
  return filter.value === "attention" ? zone.attention.length > 0 : !filter.value || zone.state === filter.value;
}

function choose(rows) {
  const fields = { find: search.value, group: group.value, show: filter.value, rows };
  history.replaceState(null, "", address(fields));
  draw();
}

const rows = () => [...map.querySelectorAll("a")];

for (const control of [search, filter]) control.addEventListener("input", () => choose());

// A group is also what the action buttons act on, so the whole page follows it.
group.addEventListener("input", () => {
  choose();
  dispatchEvent(new HashChangeEvent("hashchange"));
});

more.addEventListener("click", () => {
  const firstNew = rows().length;
  choose(firstNew + ROWS_AT_A_TIME);
  rows()[firstNew].focus();
});

search.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && search.value.trim()) rows()[0]?.click();
  if (event.key === "ArrowDown") moveFocus(event, rows()[0]);
});

map.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) moveFocus(event, [search, ...rows()][rows().indexOf(event.target) + 1 + step]);
});

document.addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input:not([type=range]), textarea, dialog *");
  if (event.key === "/" && !isTyping) moveFocus(event, search);
});

function moveFocus(event, target) {
  event.preventDefault();
  target?.focus();
}
