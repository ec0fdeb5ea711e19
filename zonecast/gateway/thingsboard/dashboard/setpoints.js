// A setback is sent only with the bins that show one. In any other, the thermostat holds its own.
const applied = (setback, own) => fresh(known(setback?.value) && !(setback.time < own?.time) ? setback : own);
const advised = (zone, ...dated) => dated.map((each) => (expired(zone) ? "" : fresh(each)));

// Each gives the heating and the cooling setpoint.
const SETPOINTS = {
  Own: (zone) => [fresh(zone.heat_setpoint), fresh(zone.cool_setpoint)],
  Recommended: (zone) => advised(zone, zone.recommended_from, zone.recommended_to),
  Applied: (zone) => [applied(zone.applied_from, zone.heat_setpoint), applied(zone.applied_to, zone.cool_setpoint)],
  "Own, forecast": (zone) => advised(zone, zone.predicted_from, zone.predicted_to),
};

function setpoints(zone, kind) {
  const [heat, cool] = SETPOINTS[kind](zone);
  return [known(heat) && `heat ${degrees(heat)}`, known(cool) && `cool ${degrees(cool)}`].filter(Boolean).join("<br>");
}

function setpointTable(zone) {
  const rows = Object.entries(SETPOINTS).map(([kind, of]) => [kind, ...of(zone).map(degrees)]);
  if (!rows.some(([, heat, cool]) => heat || cool)) return paragraphs("No setpoint is known.");
  return table([["", "<b>Heating</b>", "<b>Cooling</b>"], ...rows]);
}
