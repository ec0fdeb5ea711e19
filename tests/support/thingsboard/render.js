// Feeds a widget's scripts as ThingsBoard's web interface does. See dashboard.py.
const { jobs, now } = JSON.parse(require("fs").readFileSync(0, "utf8"));
Date.now = () => now;

// Every value arrives as text, and becomes a number only if that is spelled the same: not "21.0".
const typed = (text) => (text !== "" && String(Number(text)) === text ? Number(text) : text);

function processed(key, [ts, text]) {
  const body = key.usePostProcessing ? key.postFuncBody : "return value;";
  return [ts, new Function("time", "value", body)(ts, typed(text))];
}

const stored = (entity, key) => (key.type === "entityField" ? [[0, entity.name]] : entity.series[key.name] || []);

function render([widget, entities]) {
  const keys = widget.config.datasources[0].dataKeys;
  const history = (key) => entities.flatMap((entity) => stored(entity, key).map((point) => processed(key, point)));
  const cell = (key) => new Function("value", "entity", "ctx", key.settings.cellContentFunction);

  // A key that was never sent comes as empty text at time 0.
  function latest(entity) {
    const values = keys.map((key) => [key.label, processed(key, stored(entity, key).at(-1) || [0, ""])[1]]);
    return { entityName: entity.name, ...Object.fromEntries(values) };
  }

  function row(entity) {
    const shown = keys.filter((key) => key.settings.defaultColumnVisibility !== "hidden");
    return Object.fromEntries(shown.map((key) => [key.settings.customTitle, cell(key)(entity[key.label], entity)]));
  }

  const renderers = {
    "system.cards.entities_table": () => entities.map(latest).map(row),
    "system.cards.markdown_card": () =>
      new Function("data", "ctx", widget.config.settings.markdownTextFunction)(entities.map(latest)),
    "system.time_series_chart": () => Object.fromEntries(keys.map((key) => [key.label, history(key)])),
    "system.cards.timeseries_table": () => history(keys[0]).map(([, value]) => cell(keys[0])(value)),
  };
  return renderers[widget.typeFullFqn]();
}

console.log(JSON.stringify(jobs.map(render)));
