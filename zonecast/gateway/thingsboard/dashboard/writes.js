function write(value) {
  const entry = json(value);
  if (!entry) return "";
  const onDevice = entry.on_device.endsWith(UNIT) ? "" : ` (${entry.on_device} on the device)`;
  const values = { value: degrees(entry.value) + onDevice, own: degrees(entry.own) };
  const words = ENTRY_WORDS[entry.event]?.[Number(entry.value === entry.own)] ?? `${entry.event} {value}`;
  const parts = [`${entry.device}, ${SETPOINT_NAMES[entry.signal]}`, words.replace(/\{(\w+)\}/g, (_, name) => values[name])];
  return text([...parts, entry.reason].filter(known).join(": "));
}

const lastWrite = (value) => (known(value) ? `${text(new Date(json(value).time).toLocaleString())}<br>${write(value)}` : "");
