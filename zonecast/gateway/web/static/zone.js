// The zone view: how the room is now, its advice and the reasons, and its devices.

import { zoneAttention } from "./attention.js";
import { showThermostats } from "./control.js";
import { byId, fill, make } from "./dom.js";
import * as format from "./format.js";
import {
  address, note, pill, reasonAndEnd, scorecard, setbacksInUse, showsOwn, statePill, table, tile, windowEnd,
  windowInForce,
} from "./parts.js";
import { showCharts } from "./zone_charts.js";

const KINDS = { open: "Open", comfortable: "Kept comfortable", vacant: "Vacant" };
const SOURCES = { "site file": "The site file", operator: "An operator", calendar: "The calendar" };
const PERIOD_STATES = {
  "under way": "Now", released: "Released: nobody came", suspended: "Suspended", "ended early": "Ended early",
};
const ENDINGS = {
  "probably empty for a while yet": ["Step by step", "as someone becomes more likely"],
  "a window was left open": ["When it is shut", "or when the dial is turned"],
};
const DEVICE_STATES = { dead: "Offline" };

/** `zone` is the API's answer, which is `{error}` for an unknown name. */
export function showZone(name, zone, control) {
  fill(byId("zone-name"), make("bdi", {}, name));
  fill(byId("zone-state"), zone.state && statePill(zone));
  fill(byId("zone-group"), zone.group && ["in ", make("a", { href: address({ group: zone.group }), dir: "auto" }, zone.group)]);
  fill(byId("zone-reason"), zone.error ? format.capitalised(zone.error) : reasonAndEnd(zone));
  fill(byId("zone-attention"), !zone.error && zoneAttention(zone));
  fill(byId("zone-tiles"), !zone.error && [roomTile(zone), setpointTiles(zone), restoreTile(zone)]);
  if (zone.error) return;
  fill(byId("explanation"), zone.explanation.map((sentence) => make("li", {}, sentence)));
  showCharts(zone);
  fillCard("timetable", timetable(zone));
  fill(byId("windows"), windows(zone));
  fill(byId("devices"), devices(zone.devices));
  showThermostats(zone, control);
  fillCard("findings", findings(zone.findings));
  fill(byId("zone-scorecard"), scorecard(zone));
}

function fillCard(id, content) {
  byId(id).parentElement.hidden = !content;
  fill(byId(id), content);
}

function roomTile(zone) {
  const { current, forecast, expected_temperature: expected } = zone;
  const inAnHour = expected[Math.floor((format.now() + format.HOUR - forecast?.t0) / format.STEP) - 1];
  const lack = current.temperature == null && "no reading";
  const condition = zone.state === "set back" && showsOwn(zone) ? ", if set back" : "";
  return tile("Room now", format.temperature(current.temperature),
    lack || (inAnHour != null && `about ${format.temperature(inAnHour)} expected in an hour${condition}`));
}

function setpointTiles(zone) {
  if (!zone.devices.some(({ values }) => "heat_setpoint" in values || "cool_setpoint" in values)) return null;
  const { own, applied } = zone.current;
  const recommended = zone.state === "expired" ? [] : [zone.recommended_from, zone.recommended_to];
  const isKnown = (pair) => pair.some((value) => value != null);
  const isSetBack = zone.state === "set back";
  const ways = ["heating", "cooling"].filter((_, index) => own[index] != null).join(" – ");
  const advice = isSetBack ? "a setback, to hold now" : "no setback";
  const onThermostat = showsOwn(zone)
    ? (isSetBack ? "its own: the setback is not applied" : "its own")
    : (isSetBack ? "set back" : "still set back");
  return [
    tile("Own setpoint", format.setpoints(...own), isKnown(own) ? `the occupant’s, for ${ways}` : "not known"),
    tile("Recommended", format.setpoints(...recommended), isKnown(recommended) ? advice : "none now"),
    tile("On the thermostat", format.setpoints(...applied), isKnown(applied) ? onThermostat : "not known"),
  ];
}

function restoreTile(zone) {
  const window = windowInForce(zone);
  if (window?.open_ended) return tile("Restore at", "Not yet known", "in time for its next use, or when someone comes");
  if (window) return tile("Restore at", format.moment(window.resume_at), "as planned now, or when someone comes");
  if (zone.reason in ENDINGS) return tile("Restore", ...ENDINGS[zone.reason]);
  const [first] = zone.state === "expired" ? [] : zone.empty_windows ?? [];
  if (first?.start <= format.now()) return tile("Expected empty", "Now", windowEnd(first));
  const next = zone.empty_windows?.find(({ start }) => start === zone.next_empty_at);
  if (!next) return tile("Next empty", format.UNKNOWN, "not known");
  return tile("Next empty", format.moment(next.start), windowEnd(next));
}

function timetable({ hours, periods }) {
  const rows = [...hours, ...periods].map(({ kind, source, text, start, end, state }) => [
    [text ?? format.span(start, end), state in PERIOD_STATES && [" ", pill(PERIOD_STATES[state])]],
    source === "calendar" ? "Booked" : KINDS[kind],
    SOURCES[source] ?? source,
  ]);
  return rows.length > 0 && table(["When", "What", "From"], rows);
}

/** What a window is set back to and when that ends, or why it is not set back. */
function windowPlan(zone, window) {
  const isUnused = window.start <= format.now() && zone.state !== "set back";
  const { from, to } = setbacksInUse(zone, window);
  const isOff = from == null && to == null && (window.setback_from ?? window.setback_to) != null;
  if (isOff) return ["nothing while the thermostat is off", format.UNKNOWN];
  if (!window.worthwhile) return ["too short to be worth it", format.UNKNOWN];
  if (isUnused) return [`not now: ${zone.reason}`, format.UNKNOWN];
  return [format.setpoints(from, to), window.open_ended ? "not yet known" : format.moment(window.resume_at)];
}

function windows(zone) {
  const list = zone.empty_windows ?? [];
  if (!list.length) return note("None in the next 24 hours.");
  const rows = list.map((window) => [
    [
      `From ${format.moment(window.start)} ${windowEnd(window)} `,
      !window.open_ended && make("span.note", {}, format.duration(window.end - window.start)),
      window.source === "declared" && [" ", pill("Vacant or closed")],
    ],
    ...windowPlan(zone, window),
    format.setpoints(window.restore_from, window.restore_to),
    window.source === "declared" ? format.UNKNOWN : format.finePercent(window.expected_conflict),
    window.overlap_kwh == null ? format.UNKNOWN : `${format.number(window.overlap_kwh, 1)} kWh`,
  ]);
  const columns = ["When", "Set back to", "Restore at", "Restore to", "May be in use", "Usual load"];
  const isMetered = list.some((window) => window.overlap_kwh != null);
  if (!isMetered) return table(columns.slice(0, -1), rows.map((cells) => cells.slice(0, -1)));
  return [table(columns, rows), note("The usual load is what the meter tends to show in that time. It is not a saving.")];
}

function devices(list) {
  if (!list.length) return note("No device has been heard yet.");
  const rows = list.map((device) => [
    [
      make("bdi", {}, device.name), " ",
      make("span.note", {}, device.name !== device.device && [make("bdi", {}, device.device), " "], `on ${device.link}`),
    ],
    devicePills(device),
    format.ago(device.last_heard),
    Object.entries(device.values).map(([signal, value]) => deviceValue(device, signal, value)).join(", "),
  ]);
  return table(["Device", "State", "Last heard", "Values"], rows);
}

function devicePills({ state, alarms, faults }) {
  const troubles = [
    state !== "ok" && (DEVICE_STATES[state] ?? format.capitalised(state)),
    Object.keys(faults).length > 0 && "No usable reading",
    alarms.includes("alarm_battery_low") && "Battery low",
    alarms.includes("alarm_sensor_stuck") && "Stuck",
  ].filter(Boolean);
  const tone = state === "not heard yet" && !alarms.length ? "quiet" : "bad";
  return troubles.length ? troubles.map((text) => [pill(text, tone), " "]) : pill("OK", "good");
}

function deviceValue({ applied, faults }, signal, value) {
  const said = `${signal.replaceAll("_", " ")} ${format.reading(applied[signal] ?? value, signal)}`;
  if (signal in applied) return `${said} (set back from ${format.temperature(value)})`;
  return signal in faults ? `${said} (${faults[signal]})` : said;
}

const findings = (list) =>
  list.length > 0 &&
  make("ul.findings", {}, list.map(({ title, evidence, action }) =>
    make("li", {}, make("b", {}, title), make("p", {}, evidence), note(action))));
