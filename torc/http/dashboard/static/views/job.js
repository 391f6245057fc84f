// One job: why it waits, its attempts, and the output and usage of one of them.

import * as actions from "../actions.js";
import { varied } from "../address.js";
import { get } from "../api.js";
import { bytes, counted, duration, mebibytes, moment, words } from "../format.js";
import * as parts from "../parts.js";
import { mayChange } from "../session.js";
import { html, nothing } from "../vendor/lit-html.js";
import { drawLog, followLog, loadLog } from "./log.js";
import { drawUsage } from "./usage.js";

const UNFINISHED = ["uninitialized", "blocked", "ready", "running", "pending_failed"];
const NOT_BEGUN = ["uninitialized", "blocked", "ready"];
const FAILED = ["failed", "terminated", "pending_failed"];
const OUTPUT_WAIT_MS = 300;
const HEADINGS = ["Attempt", "Outcome", "Runner", "Started", ">Time", ">Exit", ">Peak memory"];

const keyOf = ({ run, attempt }) => `${run}.${attempt}`;

function buttons(job) {
  const { workflow, status } = job;
  if (!mayChange(workflow)) return nothing;
  const one = { workflow, what: job.name, fields: { id: workflow.id, job: job.id } };
  const button = (text, action, isPossible = true) =>
    html`<button ?disabled=${!isPossible} @click=${action}>${text}</button>`;
  return [
    button("Relabel", () => actions.relabel(one, job.labels)),
    button("Priority", () => actions.prioritize(one, job.priority)),
    button("Rerun", () => actions.rerun(one), !NOT_BEGUN.includes(status)),
    button("Cancel", () => actions.cancelJobs(one), UNFINISHED.includes(status)),
  ];
}

function needs({ needs: shape, declares_needs: isDeclared }) {
  const { num_cpus: cpus = 1, memory_mib: memory = 1, num_gpus: gpus, num_nodes: nodes } = shape;
  const amounts = [
    counted(cpus, "CPU"),
    isDeclared && mebibytes(memory),
    gpus && counted(shape.gpu_share / 10000 || gpus, "GPU"),
    nodes && counted(nodes, "node"),
    shape.runtime_seconds && duration(shape.runtime_seconds),
    ...(shape.limits ?? []).map(([name, amount]) => `${amount} of ${name}`),
    shape.scheduler && `scheduler ${shape.scheduler}`,
  ];
  return amounts.filter(Boolean).join(" · ");
}

function facts(job) {
  return html`
    <dl class="card facts padded">
      <dt>Command</dt>
      <dd><pre>${job.command}</pre></dd>
      <dt>Asks for</dt>
      <dd>${needs(job)}</dd>
      <dt>Labels</dt>
      <dd>${job.labels.length ? parts.chips(job.labels) : "None"}</dd>
      <dt>Priority</dt>
      <dd>${job.priority}</dd>
      <dt>Depends on</dt>
      <dd>${job.upstream_count ? parts.jobLinks(job.upstream, job.upstream_count) : "Nothing"}</dd>
    </dl>
  `;
}

function attempts(job) {
  const row = (each) => {
    const note = each.cause ?? (each.outcome === each.status ? "" : each.outcome);
    return html`
      <tr class=${each === job.chosen && job.attempts.length > 1 ? "chosen" : ""}>
        <td>
          <a data-row href=${varied({ attempt: keyOf(each) })}>
            Run ${each.run}, attempt ${each.attempt}
          </a>
        </td>
        <td>${parts.badge(each.status)} <span class="muted">${words(note ?? "")}</span></td>
        <td>${job.hosts[each.runner_id]} <span class="muted">#${each.runner_id}</span></td>
        <td>${moment(each.started_at)}</td>
        <td class="num">${duration(each.seconds)}</td>
        <td class="num ${each.code ? "error" : ""}">${each.code}</td>
        <td class="num">${bytes(each.peak_memory)}</td>
      </tr>
    `;
  };
  return html`<section class="card">${parts.table(HEADINGS, job.attempts.map(row))}</section>`;
}

// Output may have to come from a runner that is slow or dead, so the page does not wait for it.
async function fetchOutput(output, id, chosen, stream) {
  const attempt = { id, run: chosen.run, attempt: chosen.attempt };
  const [log, samples] = await Promise.allSettled([
    loadLog(attempt, stream, FAILED.includes(chosen.status), output.log),
    get("samples", attempt),
  ]);
  output.log = log.value ?? { stream, ...output.log, problem: log.reason.message };
  // Unless its workflow records time series, a job's samples go when it ends.
  if (samples.value?.points.length) output.points = samples.value.points;
  output.request = null;
}

export default {
  section: "workflows",
  title: (job) => job.name,
  drawn: followLog,

  async load({ id, query }, earlier) {
    const job = await get("job", { id });
    const chosen =
      job.attempts.find((each) => keyOf(each) === query.attempt) ?? job.attempts.at(-1);
    if (!chosen) return job;
    const isKnown = earlier?.chosen && keyOf(earlier.chosen) === keyOf(chosen);
    const output = isKnown ? earlier.output : { points: [] };
    if (!output.log?.is_over) {
      output.request ??= fetchOutput(output, id, chosen, query.stream);
      await Promise.race([output.request, new Promise((done) => setTimeout(done, OUTPUT_WAIT_MS))]);
    }
    return { ...job, chosen, output };
  },

  draw: (job) => html`
    <header class="heading">
      <div>
        <a class="back" href="#/workflows/${job.workflow.id}">← ${job.workflow.name}</a>
        <h1>${job.name} <span class="muted">#${job.id}</span> ${parts.jobBadges(job)}</h1>
      </div>
      ${buttons(job)}
    </header>
    ${
      ["completed", "running"].includes(job.status) && job.reason.kind === job.status
        ? nothing
        : parts.reasonBox(job.reason, job.id)
    }
    ${job.chosen ? [drawLog(job), attempts(job), facts(job), drawUsage(job)] : facts(job)}
  `,
};
