// Asks the daemon.

const TIMEOUT_MS = 15_000;

function send(path, options) {
  // Unlike the document's own address, `location` never holds a password, which fetch refuses.
  const address = new URL(path, location.origin + location.pathname);
  return fetch(address, { ...options, signal: AbortSignal.timeout(TIMEOUT_MS) });
}

export async function get(path) {
  const response = await send(path);
  if (!response.ok && response.status !== 404) throw new Error(`HTTP ${response.status}`);
  return response.json();
}

/** A failure's message is fit to be shown. */
export async function post(path, fields = {}) {
  const response = await send(path, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(fields),
    referrerPolicy: "same-origin", // under the page's own policy, a browser may hide the Origin
  }).catch(() => null);
  if (!response) throw new Error("zonecast is not answering");
  const answer = await response.json().catch(() => ({}));
  if (!answer.ok) throw new Error(answer.error ?? `HTTP ${response.status}`);
  return answer;
}
