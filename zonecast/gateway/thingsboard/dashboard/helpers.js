// ThingsBoard trusts what a widget returns, so all text goes through `text`.
const text = (value) => String(value).replace(/[!-/:-@[-`{-~\n\r]/g, (c) => `&#${c.charCodeAt(0)};`);
const known = (value) => value !== "" && value !== null && value !== undefined;
const yes = (value) => String(value) === "true";
const json = (value) => (typeof value === "string" ? JSON.parse(value || "null") : value);
const inUnit = (celsius) => (UNIT === "F" ? celsius * 1.8 + 32 : Number(celsius));
const degrees = (celsius) => (known(celsius) ? `${inUnit(celsius).toFixed(1)} °${UNIT}` : "");
const degreeHours = (celsius) => (known(celsius) ? `${Math.round(celsius * (UNIT === "F" ? 1.8 : 1))} °${UNIT}·h` : "");
const percent = (share) => (known(share) ? `${(share * 100).toFixed(share < 0.1 ? 1 : 0)}%` : "");
const when = (ms, weekday = "short") =>
  new Date(Number(ms)).toLocaleTimeString([], { weekday, hour: "2-digit", minute: "2-digit" });
const expired = (zone) => !(zone.valid_until > Date.now());
// A card's output is compiled as an Angular template, unless it is marked otherwise.
const card = (html) => `<div ngNonBindable>${html}</div>`;
