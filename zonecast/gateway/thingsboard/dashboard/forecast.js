function forecastChart(zone) {
  const forecast = json(zone.forecast?.value);
  const series = ["p_occupied", "from", "to"].filter((name) => forecast && forecast[name]);
  if (!series.length) return paragraphs("No forecast yet.");

  const [left, width, height, gap] = [56, 880, 110, 34];
  const stepMs = forecast.step_s * 1000;
  const steps = forecast[series[0]].length;
  const x = (ms) => (left + Math.min(Math.max((ms - forecast.t0) / stepMs / steps, 0), 1) * width).toFixed(1);
  const label = (atX, atY, anchor, words) =>
    `<text x="${atX}" y="${atY}" text-anchor="${anchor}" font-size="12" fill="#555">${text(words)}</text>`;
  const stairs = (values, y) =>
    values.flatMap((value, step) => [step, step + 1].map((edge) => `${x(forecast.t0 + edge * stepMs)},${y(value)}`));
  const area = (upper, lower, y, colour) =>
    `<polygon points="${[...stairs(upper, y), ...stairs(lower, y).reverse()].join(" ")}" fill="${colour}" opacity="0.25"/>`;
  const line = (values, y, colour) =>
    `<polyline points="${stairs(values, y).join(" ")}" fill="none" stroke="${colour}" stroke-width="2"/>`;

  const parts = [];
  let bottom = 0;
  function panel(title, low, high, spell) {
    const top = bottom + gap;
    bottom = top + height;
    parts.push(`<rect x="${left}" y="${top}" width="${width}" height="${height}" fill="none" stroke="#ddd"/>`);
    parts.push(label(left, top - 8, "start", title));
    parts.push(label(left - 6, top + 8, "end", spell(high)), label(left - 6, bottom, "end", spell(low)));
    return (value) => (top + (height * (high - value)) / (high - low)).toFixed(1);
  }

  if (forecast.p_occupied) {
    const y = panel("Chance that someone is there; empty windows in green", 0, 1, percent);
    for (const each of expired(zone) ? [] : json(zone.empty_windows) || []) {
      const span = (x(each.end) - x(each.start)).toFixed(1);
      parts.push(`<rect x="${x(each.start)}" y="${y(1)}" width="${span}" height="${height}" fill="#2e7d32" opacity="0.18"/>`);
    }
    parts.push(line(forecast.p_occupied, y, "#37474f"));
  }
  const setpoints = series.filter((name) => name !== "p_occupied");
  if (setpoints.length) {
    const band = (name, end) => forecast[`${name}_${end}`] || forecast[name];
    const all = setpoints.flatMap((name) => [...band(name, "low"), ...band(name, "high")]);
    const [low, high] = [Math.floor(Math.min(...all) - 0.5), Math.ceil(Math.max(...all) + 0.5)];
    const y = panel("Setpoints that the occupant will choose, with 80% intervals", low, high, degrees);
    for (const name of setpoints) {
      const colour = name === "from" ? "#d84315" : "#1565c0";
      parts.push(area(band(name, "high"), band(name, "low"), y, colour), line(forecast[name], y, colour));
    }
  }
  for (let step = 0; step < steps; step += 12) {
    const ms = forecast.t0 + step * stepMs;
    parts.push(label(x(ms), bottom + 18, "start", when(ms)));
  }
  const minutes = Math.round((Date.now() - zone.forecast.time) / 60000);
  const age = `Issued ${when(zone.forecast.time)}${minutes > 20 ? `, ${minutes} minutes ago: out of date` : ""}`;
  const size = `0 0 ${left + width + 10} ${bottom + 26}`;
  return `<svg viewBox="${size}" width="100%" role="img" aria-label="Forecast">${parts.join("")}</svg><p>${text(age)}</p>`;
}
