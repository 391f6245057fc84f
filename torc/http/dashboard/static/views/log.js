// The end of an attempt's output, growing as it is written.

import { varied } from "../address.js";
import { get } from "../api.js";
import { sentence } from "../format.js";
import { current, prose } from "../parts.js";
import { html, nothing } from "../vendor/lit-html.js";

const MOST_CHARACTERS = 300000;
const COLOURS = /\x1b\[[0-9;?]*[A-Za-z]/g;
const CONTROLS = /[\x00-\x08\x0b-\x1f\u202a-\u202e\u2066-\u2069]/g;

let isAtEnd = true;

// With no `stream` given, a failed attempt shows stderr if it wrote any.
export async function loadLog(attempt, stream, hasFailed, earlier) {
  if (!stream && !earlier && hasFailed) {
    const errors = await loadLog(attempt, "stderr");
    if (errors.text) return errors;
  }
  stream ??= earlier?.stream ?? "stdout";
  const part = await get("log", { ...attempt, stream, offset: earlier?.offset });
  if (part.problem) return { ...earlier, stream, problem: part.problem };
  const text = (part.follows ? earlier.text : "") + part.text;
  const isCut = part.is_cut || (part.follows && earlier.is_cut) || text.length > MOST_CHARACTERS;
  return { ...part, stream, text: text.slice(-MOST_CHARACTERS), is_cut: isCut };
}

// As a terminal would leave it: a progress line that was written over shows only its last state.
function readable(text) {
  const lines = text.replace(COLOURS, "").split("\n");
  const settled = lines.map((line) => line.split("\r").findLast(Boolean) ?? "");
  return settled.join("\n").replace(CONTROLS, "\ufffd");
}

function remark(log, job) {
  if (log.problem) return sentence(log.problem);
  if (log.is_tail) return "The log is out of reach. This is its end, as the broker keeps it.";
  const flags = `--attempt ${job.chosen.attempt}${log.stream === "stderr" ? " --stderr" : ""}`;
  return log.is_cut ? `Only the end. For all of it: \`torc jobs logs ${job.id} ${flags}\`` : "";
}

function noteScroll({ target }) {
  isAtEnd = target.scrollHeight - target.scrollTop - target.clientHeight < 24;
}

export function followLog(isNew) {
  const element = document.querySelector(".log");
  if (element && (isAtEnd ||= isNew)) element.scrollTop = element.scrollHeight;
}

export function drawLog(job) {
  const { log } = job.output;
  if (!log) return html`<section class="card padded muted">Fetching the output…</section>`;
  const choice = (stream) => html`
    <a href=${varied({ stream })} aria-current=${current(stream === log.stream)}>${stream}</a>
  `;
  const silence = `Nothing on ${log.stream}${log.is_over ? "" : " yet"}.`;
  const content = log.text ? readable(log.text) : html`<i>${log.problem ? "" : silence}</i>`;
  return html`
    <section class="card">
      <header>
        <h2>Output</h2>
        ${log.is_over || log.problem ? nothing : html`<span class="badge running">live</span>`}
        <span class="muted">${prose(remark(log, job))}</span>
        <nav class="segments end" aria-label="Stream">${["stdout", "stderr"].map(choice)}</nav>
      </header>
      <pre class="log" tabindex="0" aria-label="Output" @scroll=${noteScroll}>${content}</pre>
    </section>
  `;
}
