// What needs attention, what is muted, and what is only worth a look.

import { confirmVacantButton, declareAgainButton, muteButton } from "./actions.js";
import { make } from "./dom.js";
import * as format from "./format.js";
import { zoneAddress } from "./parts.js";

const NAMES_SHOWN = 3;
const MOST_NAMES = 100;
const LOOKS = [
  {
    text: "Probably vacant",
    holds: (zone) => zone.probably_vacant,
    detail: () => "no sign of life for days",
    button: confirmVacantButton,
  },
  {
    text: "A declared vacancy has ended early",
    holds: (zone) => zone.vacancy_ended_by,
    detail: (zone) => zone.vacancy_ended_by + (zone.vacancy_ended_at ? `, ${format.moment(zone.vacancy_ended_at)}` : ""),
    button: declareAgainButton,
  },
];

export function siteAttention(site, zones) {
  // A link that is down is one line of the site's, however many zones are behind it.
  const inZones = (key, button) =>
    byText(zones.flatMap((zone) => zone[key].filter(({ alarm }) => alarm).map((each) => ({ ...each, zone: zone.zone }))))
      .map(([text, list]) => ofZones(text, list.map((each) => [each.zone, detailsOf(each), button?.(each)])));
  const alarms = [...site.alarms.map((each) => alone(each)), ...inZones("alarms", muteButton)];
  const muted = [...site.muted.map((each) => alone(each)), ...inZones("muted")];
  const looks = LOOKS.map(({ text, holds, detail, button }) =>
    zones.some(holds) && ofZones(text, zones.filter(holds).map((zone) => [zone.zone, detail(zone), button(zone.zone)])));
  const calm = muted.length ? "Nothing needs attention but what is muted." : "Nothing needs attention.";
  return [!alarms.length && make("p.calm", {}, calm), cards(alarms, muted, looks)];
}

export function zoneAttention(zone) {
  const looks = LOOKS.map(({ text, holds, detail, button }) =>
    holds(zone) && line(text, [make("b", {}, text), " ", make("span.detail", {}, format.capitalised(detail(zone)))], button(zone.zone)));
  return cards(zone.alarms.map((each) => alone(each, zone.zone)), zone.muted.map((each) => alone(each)), looks);
}

const cards = (alarms, muted, looks) => [
  card("attention", "Needs attention", alarms),
  card("looks", "Worth a look", looks.filter(Boolean)),
  card("muted", "Muted", muted),
];

const card = (kind, title, items) =>
  items.length > 0 &&
  make(`section.card.notices.${kind}`, { "data-key": kind }, make("h2", {}, title), make("ul", {}, items));

const line = (key, words, button) => make("li.notice-line", { "data-key": key }, make("span", {}, words), button);

const detailsOf = ({ details = [], until }) =>
  [...details, until && `muted until ${format.moment(until)}`].filter(Boolean).join("; ");

const alone = (trouble, zone) =>
  line(trouble.text,
    [make("b", {}, trouble.text), detailsOf(trouble) && [" ", make("span.detail", {}, detailsOf(trouble))]],
    trouble.alarm && !trouble.until && muteButton({ alarm: trouble.alarm, zone }));

function ofZones(text, entries) {
  const lines = entries.slice(0, MOST_NAMES).map(([zone, detail, button]) =>
    line(zone,
      [
        make("a", { href: zoneAddress(zone), dir: "auto", "data-key": `${text} ${zone}` }, zone),
        detail && [" · ", make("bdi", {}, detail)],
      ],
      button));
  const others = entries.length - NAMES_SHOWN;
  return make("li", { "data-key": `zones ${text}` },
    make("b", {}, text),
    make("ul", {}, lines.slice(0, NAMES_SHOWN)),
    others > 0 &&
      make("details", { "data-key": `more ${text}` },
        make("summary", {}, `${format.number(others)} more`),
        make("ul", {}, lines.slice(NAMES_SHOWN)),
        entries.length > MOST_NAMES && make("p.note", {}, "The list of zones below has the rest.")));
}

function byText(troubles) {
  const groups = new Map(troubles.map(({ text }) => [text, []]));
  for (const each of troubles) groups.get(each.text).push(each);
  return [...groups];
}
