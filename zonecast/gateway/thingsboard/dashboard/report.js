// The report is renewed every 6 hours, and a figure that it no longer has keeps its last value.
const reported = (dated) => fresh(dated, 13 * 60);
const hasSaving = (entity) => !known(entity.no_saving_reason_28d) && known(reported(entity.saving_low_28d));
const ofSaving = (entity, dated) => (hasSaving(entity) && dated?.time >= entity.saving_low_28d.time ? dated.value : "");
const share = (entity, dated) => percent(ofSaving(entity, dated));
const MOST_FINDINGS = 100;

function amount(entity, dated, unit) {
  const value = ofSaving(entity, dated);
  return known(value) ? `about ${Number(value).toLocaleString([], { maximumSignificantDigits: 2 })} ${unit}` : "";
}

function saving(entity) {
  if (known(entity.no_saving_reason_28d)) return text(`Cannot be told: ${entity.no_saving_reason_28d}`);
  if (!hasSaving(entity)) return "No current estimate";
  return `${percent(entity.saving_share_28d)} (${share(entity, entity.saving_low_28d)} to ${share(entity, entity.saving_high_28d)})`;
}

function savingCard(entity) {
  if (!hasSaving(entity)) return paragraphs(saving(entity));
  const amounts = [
    amount(entity, entity.saving_kwh_28d, "kWh"),
    amount(entity, entity.saving_money_28d, "in money, at the site's tariff"),
    amount(entity, entity.saving_co2_kg_28d, "kg of CO2"),
  ].filter(Boolean);
  const missed = ofSaving(entity, entity.could_have_saved_share_28d);
  return paragraphs(
    `<b>${saving(entity)}</b> of the energy that holding the own setpoints would have taken.`,
    amounts.length && `Where the energy is known: ${amounts.join("; ")}.`,
    missed > 0 && `Advice that nothing applied could have saved about ${percent(missed)} more.`,
    "This is an estimate. Its range is a judgement, and not a confidence interval.",
  );
}

function findingList(zones) {
  const judged = zones.filter((zone) => known(reported(zone.findings_28d)));
  if (!judged.length) return paragraphs("No current report, or too little data for one.");
  const found = judged.flatMap((zone) => (json(reported(zone.finding_list_28d)) || []).map((each) => ({ ...each, zone: zone.entityName })));
  if (!found.length) return paragraphs("No findings.");
  const worst = found.sort((a, b) => b.weight - a.weight).slice(0, MOST_FINDINGS);
  const told = (each) => `<b>${text(each.title)}</b>, last on ${text(each.until)}<br>${text(each.evidence)} ${text(each.action)}`;
  const more = found.length - worst.length;
  return table(worst.map((each) => [text(each.zone), told(each)])) + paragraphs(more && `And ${more} more: see the zones' pages.`);
}
