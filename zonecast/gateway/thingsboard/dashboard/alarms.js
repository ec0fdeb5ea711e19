function alarms(entity) {
  const raised = Object.keys(ALARMS).filter((key) => yes(entity[key]));
  return [...raised.map((key) => ALARMS[key]), entity.settings_error].filter(known).map(text).join("<br>");
}

function alarmList(zones) {
  const troubled = zones.filter(alarms).sort((a, b) => a.entityName.localeCompare(b.entityName));
  const rows = troubled.map((zone) => `<tr><td>${text(zone.entityName)}</td><td>${alarms(zone)}</td></tr>`);
  return card(rows.length ? `<table><tbody>${rows.join("")}</tbody></table>` : "<p>No zone has an alarm.</p>");
}
