// Chooses the view from the address, and keeps it up to date.

import { showActions, startActions } from "./actions.js";
import { byId, fill, make } from "./dom.js";
import * as format from "./format.js";
import { inAddress } from "./parts.js";
import { returnToPlace, siteAddress } from "./place.js";
import { get } from "./requests.js";
import { showSite } from "./site.js";
import { showZone } from "./zone.js";

const POLL_MS = 2000;
// A large site's list is big and changes all the time, so it is fetched less often.
const REST_MS_PER_ZONE = 4;
// Readings change, and advice expires, without a new revision.
const QUIET_MS_PER_ZONE = 12;
const QUIET_ZONE_MS = 3000;
const REFUSALS = {
  401: "zonecast no longer takes this password. Reload the page, and give the new one.",
  403: "zonecast refuses this address. Open it as localhost, or set a password.",
  429: "zonecast has had too many wrong passwords. Wait a minute, and reload the page.",
};

let shown = null; // {zone, data, site, fetchedAt}; `zone` is "" for the site view
let lastFetch = 0;
let timer;

const troublesOf = (site) => JSON.stringify([site.values.zones_in_alarm, site.alarms, site.muted]);

function isDue(zone, site) {
  if (shown?.zone !== zone || troublesOf(site) !== troublesOf(shown.site)) return true;
  const age = performance.now() - shown.fetchedAt;
  const count = shown.data.zones?.length ?? 0;
  if (site.revision !== shown.site.revision) return age > count * REST_MS_PER_ZONE;
  return age > (zone ? QUIET_ZONE_MS : count * QUIET_MS_PER_ZONE);
}

async function fetchView(zone) {
  const site = await get("api/site");
  if (!isDue(zone, site)) return { site, view: shown };
  const data = await get(`api/zones?${new URLSearchParams({ zone })}`);
  return { site, view: { zone, data, site, fetchedAt: performance.now() } };
}

async function refresh() {
  clearTimeout(timer);
  const thisFetch = ++lastFetch;
  const { site, view, error } = await fetchView(inAddress("zone")).catch((error) => ({ error }));
  if (thisFetch !== lastFetch) return;
  // Asking on with a wrong password would lock its reader out.
  if (!document.hidden && !REFUSALS[error?.status]) timer = setTimeout(refresh, POLL_MS);
  document.body.classList.toggle("stale", Boolean(error));
  byId("offline").hidden = !error;
  if (error) showFailure(error);
  else show(site, view);
}

function refetch() {
  if (shown) shown.fetchedAt = -Infinity;
  return refresh();
}

function show(site, view) {
  const [previous, { zone, data }] = [shown, view];
  shown = view;
  format.useSite(site);
  document.title = [zone, site.name, "zonecast"].filter(Boolean).join(" · ");
  fill(byId("clock"), format.dayAndTime(site.now));
  fill(byId("about"),
    `zonecast ${site.version} · model ${site.model} · times in ${site.timezone} · `,
    make("a", { href: "api/zones" }, "API"), " · ", make("a", { href: "metrics" }, "Metrics"));
  byId("site").hidden = byId("site-head").hidden = Boolean(zone);
  byId("zone-head").hidden = !zone;
  byId("zone").hidden = !zone || Boolean(data.error);
  byId("back").href = siteAddress();
  if (zone) showZone(zone, data, site.control);
  else showSite(site, data.zones);
  showActions(site, scopeOf(view));
  if (previous?.zone !== zone) moveFocus(zone, Boolean(previous));
}

function scopeOf({ zone, data }) {
  if (zone) return data.error ? {} : { zone };
  return inAddress("group") ? { group: inAddress("group") } : {};
}

/** Start a zone at its top, and come back to the place that was left. */
function moveFocus(zone, isFromOtherView) {
  if ((!zone && returnToPlace()) || !isFromOtherView) return;
  scrollTo(0, 0);
  byId(zone ? "zone-name" : "site-name").focus({ preventScroll: true });
}

function showFailure({ status }) {
  const cause = status ? `zonecast answers with an error (HTTP ${status}), which its log explains.` : "zonecast is not answering.";
  const since = shown ? ` This is how things stood at ${format.dayAndTime(format.now())}.` : "";
  fill(byId("offline"), REFUSALS[status] ? REFUSALS[status] + since : `${cause}${since} Trying again…`);
  if (shown) shown.fetchedAt = -Infinity;
}

startActions(refetch);
addEventListener("hashchange", refresh);
document.addEventListener("visibilitychange", refresh);
document.addEventListener("keydown", ({ key }) => {
  const isFree = !document.querySelector("dialog[open]");
  if (key === "Escape" && isFree && inAddress("zone")) location.hash = siteAddress();
});
refresh();
