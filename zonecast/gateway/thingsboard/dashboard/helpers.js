// ThingsBoard trusts what a widget returns, so all text goes through `text`.
const text = (value) => String(value).replace(/[!-/:-@[-`{-~\n\r]/g, (c) => `&#${c.charCodeAt(0)};`);
const known = (value) => value !== "" && value !== null && value !== undefined;
const yes = (value) => String(value) === "true";
const json = (value) => (typeof value === "string" ? JSON.parse(value || "null") : value);
const inUnit = (celsius) => (UNIT === "F" ? celsius * 1.8 + 32 : Number(celsius));
const degrees = (celsius) => (known(celsius) ? `${inUnit(celsius).toFixed(1)} °${UNIT}` : "");
const decimals = (value, count) => (known(value) ? Number(value).toFixed(count) : "");
const difference = (celsius, count = 2) => (known(celsius) ? `${decimals(inUnit(celsius) - inUnit(0), count)} °${UNIT}` : "");
const degreeHours = (celsius) => (known(celsius) ? `${difference(celsius, 0)}·h` : "");
const percent = (share) => (known(share) ? `${(share * 100).toFixed(share < 0.1 ? 1 : 0)}%` : "");
const when = (ms, weekday = "short") =>
  new Date(Number(ms)).toLocaleTimeString([], { weekday, hour: "2-digit", minute: "2-digit" });
const expired = (zone) => !(zone.valid_until > Date.now());
// The value of a dated key. A reading carries its bin's start, so a fresh one is up to 30 minutes old.
const fresh = (dated, minutes = 35) => (Date.now() - dated?.time < minutes * 60000 ? dated.value : "");
const paragraphs = (...parts) => parts.filter(Boolean).map((part) => `<p>${part}</p>`).join("");
const table = (rows) => `<table><tbody>${rows.map((cells) => `<tr><td>${cells.join("</td><td>")}</td></tr>`).join("")}</tbody></table>`;
// A card's output is compiled as an Angular template, unless it is marked otherwise.
const card = (html) => `<div ngNonBindable>${html}</div>`;
