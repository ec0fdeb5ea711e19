// Chooses the view from the address, and keeps it up to date.

import { onPauseChanged, showControl } from "./control.js";
import { byId, fill, make } from "./dom.js";
import * as format from "./format.js";
import { zoneAddress } from "./parts.js";
import { get } from "./requests.js";
import { showSite } from "./site.js";
import { showZone } from "./zone.js";

const POLL_MS = 2000;
// A large site's list is big and changes all the time, so it is fetched less often.
const REST_MS_PER_ZONE = 4;
// Devices are heard, and advice expires, without a new revision.
const REFETCH_MS = { site: 30_000, zone: 10_000 };

let shown = null; // {zone, data, revision, fetchedAt}; `zone` is "" for the site view
let lastFetch = 0;
let timer;

const zoneInAddress = () => new URLSearchParams(location.hash.slice(1)).get("zone") ?? "";

function isDue(zone, site) {
  if (shown?.zone !== zone) return true;
  const age = performance.now() - shown.fetchedAt;
  if (age > REFETCH_MS[zone ? "zone" : "site"]) return true;
  return site.revision !== shown.revision && age > (shown.data.zones?.length ?? 0) * REST_MS_PER_ZONE;
}

async function fetchView(zone) {
  const site = await get("api/site");
  if (!isDue(zone, site)) return [site, shown];
  const data = await get(`api/zones?${new URLSearchParams({ zone })}`);
  return [site, { zone, data, revision: site.revision, fetchedAt: performance.now() }];
}

async function refresh() {
  clearTimeout(timer);
  const thisFetch = ++lastFetch;
  const answer = await fetchView(zoneInAddress()).catch(() => null);
  if (thisFetch !== lastFetch) return;
  if (!document.hidden) timer = setTimeout(refresh, POLL_MS);
  document.body.classList.toggle("stale", !answer);
  byId("offline").hidden = Boolean(answer);
  if (answer) show(...answer);
  else showOffline();
}

function show(site, view) {
  const previous = shown;
  shown = view;
  format.useSite(site);
  document.title = [view.zone, site.name, "zonecast"].filter(Boolean).join(" · ");
  fill(byId("clock"), format.dayAndTime(site.now));
  fill(byId("about"),
    `zonecast ${site.version} · model ${site.model} · times in ${site.timezone} · `,
    make("a", { href: "api/zones" }, "API"), " · ", make("a", { href: "metrics" }, "Metrics"));
  showControl(site.control);
  byId("site").hidden = Boolean(view.zone);
  byId("zone").hidden = !view.zone;
  if (view.zone) showZone(view.zone, view.data, site.control);
  else showSite(site, view.data.zones);
  if (previous && previous.zone !== view.zone) moveFocus(previous.zone, view.zone);
}

/** Start a zone at its top, and come back to the row that was left. */
function moveFocus(from, to) {
  const row = !to && [...byId("map").children].find((link) => link.hash === zoneAddress(from));
  if (!row) scrollTo(0, 0);
  (row || byId(to ? "zone-name" : "site-name")).focus();
}

function showOffline() {
  const since = shown ? ` This is how things stood at ${format.dayAndTime(format.now())}.` : "";
  fill(byId("offline"), `zonecast is not answering.${since} Trying again…`);
  if (shown) shown.fetchedAt = -Infinity;
}

history.scrollRestoration = "manual";
onPauseChanged(refresh);
addEventListener("hashchange", refresh);
document.addEventListener("visibilitychange", refresh);
document.addEventListener("keydown", ({ key }) => {
  if (key === "Escape" && zoneInAddress()) location.hash = "";
});
refresh();
