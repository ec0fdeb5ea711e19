// What an operator can do: the buttons, the actions in force, and their log.

import { openForm } from "./action-form.js";
import { byId, fill, make } from "./dom.js";
import * as format from "./format.js";
import { note } from "./parts.js";
import { get, post } from "./requests.js";

const SHOWN = { inForce: 4, log: 5, most: 300 };
// A sign of life ends a vacancy without a new revision.
const REFETCH_MS = 10_000;
const RESULT_MS = 12_000;
const FORMS = ["vacant", "comfortable", "confirm", "mute"];
const THINGSBOARD_HINT = "To lift ThingsBoard’s pause, delete the attribute “paused” of the gateway’s device there.";
const NOTHING = { in_force: [], log: [] };

let view = null; // {site, scope, query}
let listing = null; // the API's answer, with the `query` and `revision` that it is for
let lastFetch = 0;
let onDone;
let resultTimer;

/** It holds its request as text, since `fill` keeps an element but not its listeners. */
const button = (label, name, fields, description) =>
  make(name === "undo" || name === "mute" ? "button.act.small" : "button.act",
    { type: "button", "data-act": name, "data-fields": JSON.stringify(fields), "aria-label": description },
    label);

export const muteButton = ({ alarm, zone, group }) =>
  button("Mute…", "mute", { alarm, zone: zone || undefined, group: group || undefined });

export const confirmVacantButton = (zone) => button("Confirm vacant…", "confirm", { zone });

export const declareAgainButton = (zone) => button("Declare vacant again", "again", { zone });

export function scopeButtons({ zone, group }) {
  const fields = zone ? { zone } : group ? { group } : { site: true };
  const place = zone ? "this zone" : group ? "the group" : "the site";
  const isPaused = listed().in_force.some(
    (each) => each.kind === "pause" && each.zone === (zone ?? "") && each.group === (group ?? ""));
  return make("div.acts", {},
    isPaused ? button(`Resume ${place}`, "resume", fields) : button(`Pause ${place}`, "pause", fields),
    button("Vacant…", "vacant", fields),
    button("Comfortable…", "comfortable", fields));
}

export function startActions(refresh) {
  onDone = refresh;
  document.body.append(make("div", { id: "action-result", role: "status" }));
  const underWay = new Set();
  document.addEventListener("click", async ({ target, detail: clicks }) => {
    const { act, fields } = target.closest("button[data-act]")?.dataset ?? {};
    // The second half of a double click would land on "Resume", or on the next row's "Undo".
    if (!act || underWay.has(act + fields) || clicks > 1) return;
    const given = JSON.parse(fields);
    showResult();
    if (act === "dismiss") return;
    if (FORMS.includes(act)) return openForm(act, given, view.site, (more) => carryOut(act, { ...given, ...more }));
    underWay.add(act + fields);
    await (act === "again" ? carryOut("vacant", { ...given, again: true }) : carryOut(act, given))
      .catch((error) => showResult({ warning: `This was not confirmed: ${error.message}.` }));
    underWay.delete(act + fields);
  });
  addEventListener("hashchange", () => showResult());
}

export function showActions(site, { zone, group }) {
  const scope = zone ? { zone } : group ? { group } : {};
  view = { site, scope, query: String(new URLSearchParams(scope)) };
  const isCurrent = listing?.query === view.query && listing.revision === site.control.actions_revision;
  if (!isCurrent || performance.now() - listing.fetchedAt > REFETCH_MS) fetchListing();
  draw();
}

const listed = () => (listing && listing.query === view?.query ? listing : NOTHING);

async function fetchListing() {
  const { query, site } = view;
  const thisFetch = ++lastFetch;
  // The daemon refuses a zone that it does not know. The view says so.
  const answer = await get(`api/actions?${query}`).catch(({ status }) => status === 400 && { ...NOTHING, isUnknown: true });
  if (!answer || thisFetch !== lastFetch) return;
  listing = { ...answer, query, revision: site.control.actions_revision, fetchedAt: performance.now() };
  draw();
}

async function carryOut(name, fields) {
  showResult(await post(`api/actions/${name}`, fields));
  fetchListing();
  onDone();
}

function showResult(answer) {
  const { text, notes = [], warning, action } = answer ?? {};
  clearTimeout(resultTimer);
  if (answer && !warning && !notes.length) resultTimer = setTimeout(showResult, RESULT_MS);
  fill(byId("action-result"), answer && make(warning ? "div.result.trouble" : "div.result", {},
    make("div", {}, text && make("p", {}, text), notes.map(note), warning && make("p.warning", {}, warning)),
    make("div.acts", {}, action?.can_undo && undoButton(action), make("button.act.small",
      { type: "button", "data-act": "dismiss", "data-fields": "{}" }, "Close"))));
}

function draw() {
  const { site: { control }, scope } = view;
  const { in_force: inForce, log, isUnknown } = listed();
  const [bar, logCard] = [byId("control"), byId("action-log")];
  bar.className = `card ${control.pause_text ? "paused" : control.mode}`;
  bar.hidden = false;
  fill(bar,
    make("div.mode", {},
      make("p.headline", {}, control.pause_text || control.text),
      control.pause_text && note(control.text),
      control.paused_by.includes("ThingsBoard") && note(THINGSBOARD_HINT)),
    !isUnknown && scopeButtons(scope),
    inForce.length > 0 && make("div.in-force", {}, folded(pausesFirst(inForce), SHOWN.inForce, inForceItem)));
  logCard.className = "card";
  logCard.hidden = !log.length;
  fill(logCard,
    make("h2", {}, "Actions ", make("span.note", {}, "newest first")), folded(log, SHOWN.log, logItem));
}

const pausesFirst = (actions) => [...actions].sort((a, b) => (b.kind === "pause") - (a.kind === "pause"));

function folded(entries, count, item) {
  const list = (some) => make("ol", {}, some.map(item));
  const more = entries.length - count;
  return [
    list(entries.slice(0, count)),
    more > 0 && make("details", {},
      make("summary", {}, `${format.number(more)} more`),
      list(entries.slice(count, SHOWN.most)),
      entries.length > SHOWN.most && note("Each zone’s page has the rest, and so has “zonecast actions”.")),
  ];
}

const undoButton = ({ id, text }) => button("Undo", "undo", { id }, `Undo: ${text}`);

const inForceItem = (action) =>
  make(`li.${action.kind}`, {},
    make("div", {}, action.text, action.note && note(action.note)), undoButton(action));

const logItem = (entry) =>
  make("li", {},
    make("span.note", {}, `${format.dateAndTime(entry.time)} · ${entry.source}`,
      entry.kind !== "undo" && ` · action ${entry.id}`),
    make("div", {}, entry.text),
    entry.kind === "resume" && entry.can_undo && undoButton(entry));
