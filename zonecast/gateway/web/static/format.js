// Numbers and times as the site reads them: in its own time zone and temperature unit.

export const MINUTE = 60_000;
export const STEP = 15 * MINUTE;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;
export const UNKNOWN = "–";

let place = {};
let formats;

export function useSite(site) {
  if (site.timezone !== place.timezone) {
    // The 24-hour clock, as in the daemon's own sentences.
    const format = (options) =>
      new Intl.DateTimeFormat("en", { timeZone: site.timezone, hourCycle: "h23", ...options });
    formats = {
      time: format({ hour: "2-digit", minute: "2-digit" }),
      weekday: format({ weekday: "short" }),
      date: format({ dateStyle: "short" }),
      day: format({ month: "short", day: "numeric" }),
      year: format({ year: "numeric" }),
    };
  }
  place = site;
}

export const now = () => place.now;
export const stepStart = () => Math.floor(now() / STEP) * STEP;
export const weekday = (ms) => formats.weekday.format(ms);
export const time = (ms) => formats.time.format(ms);
export const dayAndTime = (ms) => `${weekday(ms)} ${time(ms)}`;
const otherYear = (ms) => (formats.year.format(ms) === formats.year.format(now()) ? "" : ` ${formats.year.format(ms)}`);
export const date = (ms) => `${weekday(ms)} ${formats.day.format(ms)}${otherYear(ms)}`;
export const dateAndTime = (ms) => `${date(ms)}, ${time(ms)}`;
export const hourAndMinute = (ms) => time(ms).split(":").map(Number);

const isSameDay = (one, other) => formats.date.format(one) === formats.date.format(other);

/** The time, with its weekday unless it is today, and its date if that could mean another week. */
export function moment(ms) {
  if (Math.abs(ms - now()) >= 6 * DAY) return dateAndTime(ms);
  return isSameDay(ms, now()) ? time(ms) : dayAndTime(ms);
}

/** Whole days are given by the first and the last, as people declare them. */
export function span(start, end) {
  if (time(start) === "00:00" && time(end) === "00:00") {
    return [...new Set([date(start), date(end - 1)])].join(" – ");
  }
  return `${dateAndTime(start)} – ${isSameDay(start, end) ? time(end) : dateAndTime(end)}`;
}

export function duration(ms) {
  const minutes = Math.round(ms / MINUTE);
  if (minutes >= 48 * 60) return `${Math.round(ms / DAY)} days`;
  const parts = [[Math.floor(minutes / 60), "h"], [minutes % 60, "min"]];
  return parts.filter(([amount]) => amount).map((part) => part.join(" ")).join(" ") || "0 min";
}

export function ago(ms) {
  if (ms == null) return "never";
  return now() - ms < MINUTE ? "just now" : `${duration(now() - ms)} ago`;
}

const known = (format) => (value, ...rest) => (value == null ? UNKNOWN : format(value, ...rest));
const isFahrenheit = () => place.temperature_unit === "F";
const withUnit = (text) => `${text}\u00a0°${place.temperature_unit}`;

export const inSiteUnit = (celsius) => (isFahrenheit() ? celsius * 1.8 + 32 : celsius);
export const number = known((value, digits = 0) =>
  digits ? value.toFixed(digits) : Math.round(value).toLocaleString("en"));
export const percent = known((share) => `${number(share * 100)}%`);
export const finePercent = known((share) => `${number(share * 100, 1)}%`);
export const temperature = known((celsius) => withUnit(number(inSiteUnit(celsius), 1)));
export const degrees = known((celsius) => withUnit(number(celsius * (isFahrenheit() ? 1.8 : 1), 2)));
export const degreeHours = known((celsius) => `${withUnit(number(celsius * (isFahrenheit() ? 1.8 : 1)))}·h`);
export const yesOrNo = known((value) => (value ? "yes" : "no"));
export const count = (amount, noun) => `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function setpoints(from, to) {
  if (from != null && to != null) return `${number(inSiteUnit(from), 1)}–${temperature(to)}`;
  return temperature(from ?? to);
}

const kilowatts = (value) => `${number(value, 2)} kW`;
const MODES = ["off", "heat", "cool", "auto", "fan", "dry"];
const READINGS = {
  temperature,
  outdoor_temperature: temperature,
  heat_setpoint: temperature,
  cool_setpoint: temperature,
  humidity: (value) => percent(value / 100),
  battery: (value) => percent(value / 100),
  co2: (value) => `${number(value)} ppm`,
  power: kilowatts,
  hvac_power: kilowatts,
  site_hvac_power: kilowatts,
  mode: (value) => MODES[value],
};

export const reading = known((value, signal) => (READINGS[signal] ?? yesOrNo)(value));
