function endedVacancy(zone) {
  if (!known(zone.vacancy_ended_by)) return "";
  const at = zone.vacancy_ended_at > 0 ? ` on ${new Date(Number(zone.vacancy_ended_at)).toLocaleString()}` : "";
  return `The vacancy ${zone.vacancy_ended_range} ended${at}: ${zone.vacancy_ended_by}`;
}

function alarms(entity) {
  const raised = Object.keys(ALARMS).filter((key) => yes(entity[key]));
  return [...raised.map((key) => ALARMS[key]), endedVacancy(entity), entity.settings_error].filter(known).map(text).join("<br>");
}

function alarmList(zones) {
  // The device of a former zone keeps its last alarms for ever.
  const current = zones.filter((zone) => !["zone removed", "zone renamed"].includes(zone.setback_reason));
  const troubled = current.filter(alarms).sort((a, b) => a.entityName.localeCompare(b.entityName));
  return troubled.length ? table(troubled.map((zone) => [text(zone.entityName), alarms(zone)])) : paragraphs("No zone has an alarm.");
}
