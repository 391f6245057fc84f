// The end of an attempt's output, growing as it is written.

import { refresh, varied } from "../address.js";
import { get } from "../api.js";
import { sentence } from "../format.js";
import { prose, segments } from "../parts.js";
import { html, nothing } from "../vendor/lit-html.js";

const MOST_CHARACTERS = 300000;
const LONGEST_EXCERPT = 300;
const STREAMS = ["stdout", "stderr"];
const COLOURS = /\x1b\[[0-9;?]*[A-Za-z]/g;
const CONTROLS = /[\x00-\x08\x0b-\x1f\u202a-\u202e\u2066-\u2069]/g;

// The text on the page. It stays as it is while the reader is away from its end.
let drawn = { key: null, text: "", isFollowed: true };

// With no `stream` given, a failed attempt shows stderr if it wrote any.
export async function loadLog(attempt, stream, hasFailed, earlier) {
  stream ??= earlier?.stream;
  const errors = hasFailed && stream !== "stderr" && (await loadStream(attempt, "stderr"));
  if (errors.text && !stream) return errors;
  return { ...(await loadStream(attempt, stream ?? "stdout", earlier)), errors: errors.text };
}

async function loadStream(attempt, stream, earlier) {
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

function remark(log, { id, chosen }) {
  if (log.problem) return sentence(log.problem);
  if (log.is_tail) return "The log is out of reach. This is its end, as the broker keeps it.";
  const command = `torc jobs logs ${id} --run ${chosen.run} --attempt ${chosen.attempt}`;
  const flag = log.stream === "stderr" ? " --stderr" : "";
  return log.is_cut ? `Only the end. For all of it: \`${command}${flag}\`` : "";
}

function pointerToErrors({ errors }) {
  if (!errors) return nothing;
  const line = readable(errors).trimEnd().split("\n").at(-1).slice(0, LONGEST_EXCERPT);
  return html`
    <p class="errors">
      This attempt failed, and <a href=${varied({ stream: "stderr" })}>its stderr</a> ends with
      <samp>${line}</samp>
    </p>
  `;
}

const element = () => document.querySelector(".log");
const isAtEnd = (log) => !log || log.scrollHeight - log.scrollTop - log.clientHeight < 24;
const scrollToEnd = () => element()?.scrollTo(0, element().scrollHeight);

function catchUp() {
  scrollToEnd();
  refresh();
}

export function followLog() {
  if (drawn.isFollowed) scrollToEnd();
}

export function drawLog(job) {
  const { log } = job.output;
  if (!log) return html`<section class="card padded muted">Fetching the output…</section>`;
  const { run, attempt } = job.chosen;
  const key = [job.id, run, attempt, log.stream].join();
  drawn.isFollowed = key !== drawn.key || isAtEnd(element());
  if (drawn.isFollowed) drawn = { ...drawn, key, text: log.text };

  const silence = `Nothing on ${log.stream}${log.is_over ? "" : " yet"}.`;
  const content = drawn.text ? readable(drawn.text) : html`<i>${log.problem ? "" : silence}</i>`;
  const choices = STREAMS.map((stream) => [stream, { stream }]);
  const newer = html`<button class="primary" @click=${catchUp}>Show newer output</button>`;
  const note = remark(log, job);
  return html`
    <section class="card output">
      <header>
        <h2>Output</h2>
        ${job.attempts.length > 1 ? html`<span>of run ${run}, attempt ${attempt}</span>` : nothing}
        ${log.is_over || log.problem ? nothing : html`<span class="badge running">live</span>`}
        <span class="end"></span>
        ${segments("Stream", choices, STREAMS.indexOf(log.stream))}
      </header>
      ${pointerToErrors(log)}
      <div>
        <pre class="log" tabindex="0" aria-label="Output">${content}</pre>
        ${drawn.text === log.text ? nothing : newer}
      </div>
      ${note ? html`<footer class="muted">${prose(note)}</footer>` : nothing}
    </section>
  `;
}
