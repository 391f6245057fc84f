// Requests to the dashboard's server.

export class Failure extends Error {
  // A status of 0 means that the server itself did not answer.
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

// The server's CPU time for all requests so far.
export const spent = { ms: 0 };

export const signIn = (token) => localStorage.setItem("token", token.replace(/[^!-~]/g, ""));

// The link's token is in the fragment, which is never sent. It leaves the address bar at once.
export function adoptToken() {
  const [, token] = location.hash.match(/^#token=(.+)/) ?? [];
  if (!token) return;
  signIn(token);
  history.replaceState(null, "", "#/");
}

export function get(name, fields = {}) {
  const given = Object.entries(fields).filter(([, value]) => value != null);
  return request(`api/${name}?${new URLSearchParams(given)}`);
}

export const post = (name, fields) =>
  request(`api/${name}`, { method: "POST", body: JSON.stringify(fields) });

async function request(url, options = {}) {
  const headers = { Authorization: `Bearer ${localStorage.getItem("token") ?? ""}` };
  const response = await fetch(url, { headers, cache: "no-store", ...options }).catch(() => {
    throw new Failure(0, "Is `torc dashboard` still running?");
  });
  const body = await response.json().catch(() => ({ error: response.statusText }));
  if (!response.ok) throw new Failure(response.status, body.error);
  spent.ms += body.cpu_ms ?? 0;
  return body;
}
