// A zone's thermostats and audit log.

import { byId, fill, make } from "./dom.js";
import * as format from "./format.js";
import { note, pill, table } from "./parts.js";

const STATE_TONES = { "set back": "good", "not controlled": "quiet" };
const DRY_STATES = ["dry run", "would be set back"];
const BAD_NEWS = ["unconfirmed", "backed off", "abandoned"];

export function showThermostats({ thermostats, writes }, control) {
  const isUnused = control.mode === "off" && !writes.length;
  byId("thermostats").parentElement.hidden = control.mode === "off";
  byId("writes").parentElement.hidden = isUnused || !(thermostats.length || writes.length);
  fill(byId("thermostats"), thermostatTable(thermostats));
  fill(byId("writes"), writeList(writes));
}

const deviceName = ({ name, setpoint }) => [make("bdi", {}, name), " ", make("span.note", {}, setpoint)];

function thermostatTable(list) {
  if (!list.length) return note("zonecast controls no thermostat here: the zone has none, or is left out of control.");
  const rows = list.map((each) => [
    deviceName(each),
    [
      pill(format.capitalised(each.state), STATE_TONES[each.state]),
      each.note && note(format.capitalised(each.note)),
    ],
    format.temperature(each.own),
    [DRY_STATES.includes(each.state) && "would show ", format.temperature(each.shown)],
  ]);
  return table(["Thermostat", "State", "Own setpoint", "Shows"], rows);
}

function writeList(list) {
  if (!list.length) return note("Nothing has been sent yet.");
  const items = list.map((each) =>
    make(BAD_NEWS.includes(each.event) ? "li.trouble" : "li", {},
      make("span.when", {}, format.dateAndTime(each.time)),
      make("span", {}, deviceName(each)),
      make("span.what", {}, each.event === "would send" && [pill("Dry run", "quiet"), " "], each.text)));
  return make("ol.log", {}, items);
}
