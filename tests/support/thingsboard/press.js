// Runs a button's script with the services that ThingsBoard gives it. See dashboard.py.
const { body, shared, confirms } = JSON.parse(require("fs").readFileSync(0, "utf8"));
const answer = (value) => ({ subscribe: (take) => take(value) });
const scopes = { SHARED_SCOPE: { stored: shared, saved: {} } };

const attributeService = {
  getEntityAttributes: (_, scope, keys) =>
    answer(keys.filter((key) => key in scopes[scope].stored).map((key) => ({ key, value: scopes[scope].stored[key] }))),
  saveEntityAttributes: (_, scope, pairs) => answer(pairs.forEach(({ key, value }) => (scopes[scope].saved[key] = value))),
};
const context = { attributeService, dialogs: { confirm: () => answer(confirms) }, showInfoToast: () => {} };
const failure = new Function("$event", "widgetContext", "entityId", body)(null, context, {});
if (failure) throw new Error(failure);
console.log(JSON.stringify(scopes.SHARED_SCOPE.saved));
