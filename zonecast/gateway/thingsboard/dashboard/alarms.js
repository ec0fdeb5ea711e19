function alarms(entity) {
  const raised = Object.keys(ALARMS).filter((key) => yes(entity[key]));
  return [...raised.map((key) => ALARMS[key]), entity.settings_error].filter(known).map(text).join("<br>");
}

function alarmList(zones) {
  // The device of a former zone keeps its last alarms for ever.
  const current = zones.filter((zone) => !["zone removed", "zone renamed"].includes(zone.setback_reason));
  const troubled = current.filter(alarms).sort((a, b) => a.entityName.localeCompare(b.entityName));
  return troubled.length ? table(troubled.map((zone) => [text(zone.entityName), alarms(zone)])) : paragraphs("No zone has an alarm.");
}
