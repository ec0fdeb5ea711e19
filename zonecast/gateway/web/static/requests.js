// Asks the daemon.

const TIMEOUT_MS = 15_000;
const REFUSALS = {
  401: "the password has changed; reload the page",
  429: "there were too many wrong passwords; try again in a minute",
};

function send(path, options) {
  // Unlike the document's own address, `location` never holds a password, which fetch refuses.
  const address = new URL(path, location.origin + location.pathname);
  const headers = { ...options?.headers, "Zonecast-Source": "page" };
  return fetch(address, { ...options, headers, signal: AbortSignal.timeout(TIMEOUT_MS) });
}

const failure = (message, status) => Object.assign(new Error(message), { status });

/** A failure has the answer's `status`, if there was an answer. */
export async function get(path) {
  const response = await send(path);
  if (!response.ok && response.status !== 404) throw failure(`HTTP ${response.status}`, response.status);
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
  if (!response) throw failure("zonecast is not answering");
  const { status } = response;
  const answer = await response.json().catch(() => ({}));
  if (!answer.ok) throw failure(answer.error ?? REFUSALS[status] ?? `HTTP ${status}`, status);
  return answer;
}
