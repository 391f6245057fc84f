// Runners and cluster allocations, of the namespace or of one workflow.

import * as actions from "../actions.js";
import { get } from "../api.js";
import { ago, counted, duration, mebibytes, number, roughly } from "../format.js";
import * as parts from "../parts.js";
import { isAdmin } from "../session.js";
import { html, nothing } from "../vendor/lit-html.js";

const RUNNER_HEADINGS = [">ID", "Host", "State", "Jobs", "CPUs", "Memory", "GPUs"];
const ALLOCATION_HEADINGS = ["ID", "State", "Scheduler says", "Queue", "Size", "Workflow"];

const workflowLink = (id) => html`<a href="#/workflows/${id}">workflow ${id}</a>`;

function cause({ state, loss }) {
  if (state === "silent") return "It has missed its heartbeats.";
  if (state === "evicted") return `It was evicted${loss.by ? ` by ${loss.by}` : ""}.`;
  return loss.status === "dead" ? "Its process or allocation ended." : "Its lease ran out.";
}

function lossRow(runner) {
  const { held, taken_back: takenBack, examples } = runner.loss;
  const evict = `\`torc compute-nodes evict ${runner.id}\``;
  const story = [
    cause(runner),
    takenBack && `It lost ${counted(takenBack, "job")}.`,
    held && `It holds ${counted(held, "job")}. If its machine is down, say so with ${evict}.`,
    !takenBack && !held && "It had no job.",
  ];
  return html`
    <tr class="loss">
      <td></td>
      <td colspan="9">
        <div>
          <p>${parts.prose(story.filter(Boolean).join(" "))}</p>
          ${examples.length ? parts.jobLinks(examples, held + takenBack) : nothing}
        </div>
      </td>
    </tr>
  `;
}

function runnerRow(runner, now) {
  const canDrain = isAdmin() && runner.is_active && runner.state !== "draining";
  const timeLeft = runner.is_active && runner.claims_until;
  return html`
    <tr>
      <td class="num muted">${runner.id}</td>
      <td class="lead">
        <b>${runner.host}</b>
        <small>
          ${runner.workflow_id ? workflowLink(runner.workflow_id) : "serves every workflow"}
          ${runner.allocation && `· allocation ${runner.allocation}`}
          ${timeLeft ? `· ${roughly(runner.claims_until - now)} left` : ""}
        </small>
        ${runner.labels.length ? parts.chips(runner.labels) : nothing}
        ${runner.note && html`<small class="error">${runner.note}</small>`}
      </td>
      <td>${parts.badge(runner.state)}</td>
      <td>${parts.meter(runner.jobs)}</td>
      <td>${parts.meter(runner.cpus)}</td>
      <td>${parts.meter(runner.memory_mib, mebibytes)}</td>
      <td>${parts.meter(runner.gpus)}</td>
      <td class="num">${number(runner.claimed)}</td>
      <td class="num muted">${ago(now - runner.seen_at)}</td>
      <td class="num pinned">
        ${
          canDrain
            ? html`<button data-row @click=${() => actions.drain(runner)}>Drain</button>`
            : nothing
        }
      </td>
    </tr>
    ${runner.loss ? lossRow(runner) : nothing}
  `;
}

function allocationRow(allocation, now) {
  const { nodes, cpus, memory_mib: memory, gpus, walltime } = allocation;
  const size = [
    counted(nodes, "node"),
    cpus && counted(cpus, "CPU"),
    memory && mebibytes(memory),
    gpus && counted(gpus, "GPU"),
    duration(walltime),
  ];
  return html`
    <tr>
      <td><b>${allocation.id}</b></td>
      <td>${parts.badge(allocation.state)}</td>
      <td class="lead">${allocation.reason}</td>
      <td>${allocation.queue}</td>
      <td>${size.filter(Boolean).join(" · ")}</td>
      <td>${workflowLink(allocation.workflow_id)}</td>
      <td class="num muted">${ago(now - allocation.submitted_at)}</td>
    </tr>
  `;
}

export function runnersTab(data, workflow) {
  const runners = data.items.map((runner) => runnerRow(runner, data.now));
  const allocations = data.allocations.map((each) => allocationRow(each, data.now));
  const start = `Start one with \`torc run ${workflow?.id ?? "--persistent"}\`.`;
  return html`
    <section class="card">
      ${
        data.total
          ? [
              parts.table([...RUNNER_HEADINGS, ">Claimed", ">Last heard", ""], runners),
              parts.pager(data),
            ]
          : parts.empty(workflow ? "No runner has joined" : "No runner is active", start)
      }
    </section>
    <section class="card">
      <header><h2>Allocations</h2></header>
      ${
        allocations.length
          ? parts.table([...ALLOCATION_HEADINGS, ">Submitted"], allocations)
          : html`<p class="padded muted">
            None. <code>torc submit</code> asks Slurm or LSF for them.
          </p>`
      }
    </section>
  `;
}

export default {
  section: "runners",
  title: () => "Runners",
  load: ({ query }) => get("runners", { page: query.page }),
  draw: (data) => html`<h1>Runners</h1>${runnersTab(data)}`,
};
