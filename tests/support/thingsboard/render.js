// Feeds a widget's scripts as ThingsBoard's web interface does. See dashboard.py.
const { widget, entities, now } = JSON.parse(require("fs").readFileSync(0, "utf8"));
Date.now = () => now;
const keys = widget.config.datasources[0].dataKeys;

function points(entity, key) {
  if (key.type === "entityField") return [[0, entity.name]];
  const stored = Object.entries(entity.series[key.name] || {}).map(([ts, value]) => [Number(ts), value]);
  const process = new Function("time", "value", key.usePostProcessing ? key.postFuncBody : "return value;");
  // Only numbers arrive typed: booleans and JSON arrive as their text.
  const sent = (value) => (["number", "string"].includes(typeof value) ? value : JSON.stringify(value));
  return stored.sort(([a], [b]) => a - b).map(([ts, value]) => [ts, process(ts, sent(value))]);
}

function latest(entity) {
  const values = { entityName: entity.name };
  for (const key of keys) {
    [values[`${key.label}|ts`], values[key.label]] = points(entity, key).at(-1) || [0, ""];
  }
  return values;
}

function row(entity) {
  const shown = keys.filter((key) => key.settings.useCellContentFunction);
  const cell = (key) => new Function("value", "entity", "ctx", key.settings.cellContentFunction);
  return Object.fromEntries(shown.map((key) => [key.settings.customTitle, cell(key)(entity[key.label], entity)]));
}

const renderers = {
  "system.cards.entities_table": () => entities.map(latest).map(row),
  "system.cards.markdown_card": () =>
    new Function("data", "ctx", widget.config.settings.markdownTextFunction)(entities.map(latest)),
  "system.time_series_chart": () =>
    Object.fromEntries(keys.map((key) => [key.label, entities.flatMap((entity) => points(entity, key))])),
};
console.log(JSON.stringify(renderers[widget.typeFullFqn]()));
