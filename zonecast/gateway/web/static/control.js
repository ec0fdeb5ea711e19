// The control mode with its pause button, and a zone's thermostats and audit log.

import { byId, fill, make } from "./dom.js";
import * as format from "./format.js";
import { note, pill, table } from "./parts.js";
import { post } from "./requests.js";

const OPERATOR = "an operator";
const THINGSBOARD_HINT = "To lift ThingsBoard’s pause, delete the attribute “paused” of the gateway’s device there.";
const STATE_TONES = { "set back": "good", "not controlled": "quiet" };
const DRY_STATES = ["dry run", "would be set back"];
const BAD_NEWS = ["unconfirmed", "backed off", "abandoned"];

let isPausedHere = false;
let remark = null; // {text, isPausedHere}: it stands for as long as the pause stays as it was

export function showControl(control) {
  isPausedHere = control.paused_by.includes(OPERATOR);
  if (remark?.isPausedHere !== isPausedHere) remark = null;
  byId("control").hidden = false;
  byId("control").className = `card ${control.pause_text ? "paused" : control.mode}`;
  fill(byId("control-text"),
    make("p.headline", {}, control.pause_text || control.text),
    control.pause_text && note(control.text),
    control.paused_by.includes("ThingsBoard") && note(THINGSBOARD_HINT));
  fill(byId("pause"), isPausedHere ? "Resume" : "Pause the site");
  fill(byId("control-remark"), remark?.text);
}

export function onPauseChanged(refresh) {
  let isBusy = false;
  byId("pause").addEventListener("click", async ({ detail: clicks }) => {
    // The second half of a double click would land on "Resume".
    if (isBusy || clicks > 1) return;
    isBusy = true;
    const action = isPausedHere ? "resume" : "pause";
    try {
      const { warning } = await post(`api/actions/${action}`);
      remark = warning ? { text: warning, isPausedHere: true } : null;
    } catch (error) {
      remark = { text: `The ${action} was not confirmed: ${error.message}`, isPausedHere };
      fill(byId("control-remark"), remark.text);
    }
    isBusy = false;
    refresh();
  });
}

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
