// The dialog that asks when a vacancy, a comfortable period or a mute is to hold.

import { fill, make } from "./dom.js";
import * as format from "./format.js";
import { note } from "./parts.js";

const WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
const DURATIONS = ["1 hour", "2 hours", "4 hours", "8 hours", "1 day", "3 days", "1 week", "2 weeks", "4 weeks", "90 days"];
const VACANCY = "It is set back as far as the site file allows, and is comfortable again by the end. A sign of life interrupts it, if a sensor, a door or the dial shows one.";

const FORMS = {
  vacant: { title: (place) => `Declare ${place} vacant`, hint: VACANCY, submit: "Declare vacant", ways: ["Dates", "From now", "Times", "Weekly"], usual: "1 day" },
  comfortable: { title: (place) => `Keep ${place} comfortable`, hint: "It is not set back in this time, and is ready by its start.", submit: "Keep comfortable", ways: ["From now", "Times", "Dates", "Weekly"], usual: "2 hours" },
  confirm: { title: (place) => `Confirm that ${place} is vacant`, hint: `First make sure that nobody is there. ${VACANCY}`, submit: "Confirm vacant", ways: ["From now", "Dates"], usual: "4 weeks" },
  mute: { title: (place) => `Mute this alarm for ${place}`, hint: "It leaves “Needs attention” for this time. Advice and published alarms stay as they are.", submit: "Mute", ways: ["From now"], usual: "1 day" },
};

const field = (label, name, type, value) =>
  make("label", {}, label, make("input", { name, type, value, required: "required" }));

const choice = (type, name, value, isChecked) =>
  make("label", {}, make("input", { type, name, value, checked: isChecked && "checked" }), value);

/** Each way to say when: its fields, and the request that they make. Times are the site's own. */
const WAYS = {
  "From now": {
    fields: ({ usual }) => make("label", {}, "For",
      make("select", { name: "for" }, DURATIONS.map((text) => make("option", { selected: text === usual && "selected" }, text)))),
    read: (data) => ({ for: data.get("for") }),
  },
  Dates: {
    fields: ({ today }) => [field("First day", "first", "date", today), field("Last day", "last", "date")],
    read: (data) => ({ when: `${data.get("first")}/${data.get("last")}` }),
  },
  Times: {
    fields: ({ today }) => [
      field("From", "start", "datetime-local", `${today}T${format.time(format.stepStart())}`),
      field("Until", "end", "datetime-local"),
    ],
    read: (data) => ({ when: `${data.get("start")}/${data.get("end")}` }),
  },
  Weekly: {
    fields: () => [
      make("div.choices", { role: "group", "aria-label": "Days" }, WEEKDAYS.map((day) => choice("checkbox", "day", day))),
      field("From", "start", "time"),
      field("Until", "end", "time"),
    ],
    read: (data) => {
      if (!data.has("day")) throw new Error("choose at least one day");
      const [start, end] = [data.get("start"), data.get("end")];
      return { when: `${data.getAll("day").join(",")} ${start}-${end === "00:00" ? "24:00" : end}` };
    },
  },
};

function localDate(ms, timeZone) {
  const parts = new Intl.DateTimeFormat("en", { timeZone, year: "numeric", month: "2-digit", day: "2-digit" }).formatToParts(ms);
  return ["year", "month", "day"].map((name) => parts.find(({ type }) => type === name).value).join("-");
}

/** `send(fields)` rejects with a message, and the dialog then stays open with what was typed. */
export function openForm(name, { zone, group }, site, send) {
  const { title, hint, submit, ways, usual } = FORMS[name];
  const place = zone ?? (group ? `the group ${group}` : "the whole site");
  const fields = make("div.fields");
  const trouble = make("p.warning", { role: "alert" });
  const [cancel, confirm] = [make("button.act", { type: "button" }, "Cancel"), make("button.act.main", {}, submit)];
  const form = make("form", {},
    make("h2", { id: "action-title" }, title(place)),
    note(hint),
    ways.length > 1 && make("div.choices", { role: "radiogroup", "aria-label": "When" },
      ways.map((way, index) => choice("radio", "way", way, index === 0))),
    fields,
    name !== "mute" && note(`Times are the site’s, in ${site.timezone}.`),
    trouble,
    make("div.acts", {}, cancel, confirm));
  const dialog = make("dialog.action", { "aria-labelledby": "action-title" }, form);

  const way = () => WAYS[new FormData(form).get("way") ?? ways[0]];
  const showFields = () => {
    fields.replaceChildren(...[way().fields({ usual, today: localDate(site.now, site.timezone) })].flat());
  };
  form.addEventListener("input", () => fill(trouble));
  form.addEventListener("change", ({ target }) => target.name === "way" && showFields());
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    confirm.disabled = true;
    try {
      await send(way().read(new FormData(form)));
      dialog.close();
    } catch (error) {
      fill(trouble, `${format.capitalised(error.message.replace(/^(when|for|until): /, ""))}.`);
    }
    confirm.disabled = false;
  });
  cancel.addEventListener("click", () => dialog.close());
  dialog.addEventListener("keydown", (event) => event.stopPropagation()); // the page's own shortcuts
  dialog.addEventListener("close", () => dialog.remove());
  showFields();
  document.body.append(dialog);
  dialog.showModal();
}
