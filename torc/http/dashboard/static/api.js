// Requests to the dashboard's server.
// A request may take long, so none has a time limit. All are given up when the heartbeat is not
// answered, which is a request that costs the server and the broker next to nothing.

import { toast } from "./dialogs.js";
import * as session from "./session.js";

const QUIET_MS = 2000;
const HEARTBEAT_MS = 6000;
const BEGIN_WITHIN_SECONDS = 6;

export class Failure extends Error {
  // A status of 0 means that the server itself did not answer, and 503 that the broker did not.
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const isOutage = (error) => [0, 502, 503, 504].includes(error.status);
export const whoIsDown = (error) =>
  error.status === 503 ? "The broker is not answering" : "The dashboard is not answering";

// The server's CPU time for all requests so far.
export const spent = { ms: 0 };

let outstanding = new AbortController();
let heardAt = performance.now();

export function get(name, fields = {}) {
  const given = Object.entries(fields).filter(([, value]) => value != null);
  return request(`api/${name}?${new URLSearchParams(given)}`);
}

export const preview = (name, fields) => post(name, { ...fields, dry_run: true });

// A change is made now or never. It is sent only if the broker has just answered and `signal` is
// not aborted, and the server refuses it if it was held up on the way.
export async function change(name, fields, signal) {
  const { now } = await heartbeat().catch(explained("so nothing was changed"));
  signal.throwIfAborted();
  return post(name, { ...fields, begin_by: now + BEGIN_WITHIN_SECONDS }).catch(
    explained("and the change may or may not have been made"),
  );
}

// Calls `onOutage` within ten seconds of the last answer, however seldom the view refreshes.
export function watchHeartbeat(onOutage) {
  let isAsking = false;
  setInterval(async () => {
    const isQuiet = performance.now() - heardAt > QUIET_MS;
    if (isAsking || !isQuiet || document.hidden || !session.token()) return;
    isAsking = true;
    await heartbeat().catch((error) => isOutage(error) && onOutage(error));
    isAsking = false;
  }, QUIET_MS / 4);
}

const post = (name, fields) =>
  request(`api/${name}`, { method: "POST", body: JSON.stringify(fields) });

const explained = (consequence) => (error) => {
  throw isOutage(error) ? new Failure(error.status, `${whoIsDown(error)}, ${consequence}.`) : error;
};

async function heartbeat() {
  const signal = AbortSignal.timeout(HEARTBEAT_MS);
  const isServerUp = fetch("healthz", { signal, cache: "no-store" }).then(
    (response) => response.ok,
    () => false,
  );
  try {
    return await request("api/heartbeat", { signal });
  } catch (error) {
    if (!signal.aborted) throw error;
    const silence = new Failure((await isServerUp) ? 503 : 0, "It has stopped responding.");
    outstanding.abort(silence);
    outstanding = new AbortController();
    throw silence;
  }
}

async function request(url, options = {}) {
  const token = session.token();
  const { signal } = outstanding;
  const headers = { Authorization: `Bearer ${token}` };
  let response, text;
  try {
    response = await fetch(url, { headers, signal, cache: "no-store", ...options });
    text = await response.text();
  } catch {
    throw signal.reason ?? new Failure(0, "Is `torc dashboard` or `torc serve` still running?");
  }
  const isOurs = response.headers.get("Content-Type") === "application/json";
  const body = isOurs ? JSON.parse(text) : { error: response.statusText || "The request failed." };
  if (!isOutage(response)) heardAt = performance.now();
  if (response.status === 401 && !options.body && session.refused(token)) {
    const problem = session.whySignedOut();
    const answer = await request(url, options);
    if (problem) toast(`${problem} You are still signed in as ${answer.signed_in.name}.`);
    return answer;
  }
  if (!response.ok) throw new Failure(response.status, body.error);
  if (body.signed_in) session.accepted(token, body.signed_in);
  spent.ms += body.cpu_ms ?? 0;
  return body;
}
