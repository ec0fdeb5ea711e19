// The own setpoints are the last closed bin's, so they lag behind a turn of the dial or a programme's step.
function isEased(zone) {
  const isPast = (sign, recommended, own, forecast) => {
    const past = (other) => sign * (fresh(recommended) - fresh(other)) >= 0.1;
    return known(fresh(recommended)) && known(fresh(own)) && past(own) && (!known(fresh(forecast)) || past(forecast));
  };
  const differs =
    isPast(-1, zone.recommended_from, zone.heat_setpoint, zone.predicted_from) ||
    isPast(1, zone.recommended_to, zone.cool_setpoint, zone.predicted_to);
  return differs && !["someone is there", "the dial was turned"].includes(zone.setback_reason);
}

function advice(zone) {
  if (!known(zone.valid_until)) return "No advice yet";
  if (expired(zone)) return text(`Expired ${new Date(Number(zone.valid_until)).toLocaleString()}`);
  if (yes(zone.setback_recommended) || isEased(zone)) return "<b>Set back</b>";
  return text(`No setback: ${zone.abstain_reason || zone.setback_reason}`);
}

function windows(zone) {
  if (expired(zone)) return "";
  const coming = (json(zone.empty_windows) || []).filter((each) => each.end > Date.now());
  const lines = coming.map((each) => {
    const setbacks = [each.setback_from, each.setback_to].filter(known).map(degrees).join(" to ");
    const notes = [each.source === "declared" && "declared", each.worthwhile ? setbacks : "too short to be worthwhile"];
    return text([each.open_ended ? `From ${when(each.start)} on` : `${when(each.start)} – ${when(each.end)}`, ...notes].filter(Boolean).join(", "));
  });
  return lines.join("<br>") || "No empty window";
}
