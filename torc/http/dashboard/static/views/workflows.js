// Every workflow, with its progress.

import { get } from "../api.js";
import { ago, duration, number, roughly } from "../format.js";
import * as parts from "../parts.js";
import { searchBox } from "../search.js";
import { html, nothing } from "../vendor/lit-html.js";

const SHOWN = { all: "All", open: "Open", archived: "Archived" };

export const stateOf = ({ state }, reason) =>
  state === "waiting" && reason.is_stuck ? "stalled" : state;

export function timing(workflow) {
  if (workflow.seconds_left) return `about ${roughly(Math.max(workflow.seconds_left, 1))} left`;
  const { run_id: run, elapsed, elapsed_in_all_runs: inAllRuns } = workflow;
  if (!workflow.is_complete) return "";
  if (run === 1) return elapsed ? `took ${duration(inAllRuns || elapsed)}` : "";
  // The times of imported runs are not known.
  if (inAllRuns > (elapsed ?? 0) + 0.0005) return `took ${duration(inAllRuns)} in ${run} runs`;
  return elapsed ? `run ${run} took ${duration(elapsed)}` : "";
}

const tile = (label, value, address, isAlarming) => html`
  <a class="card tile ${isAlarming ? "alarming" : ""}" href=${address ?? nothing}>
    <span>${label}</span><b>${number(value)}</b>
  </a>
`;

function row(workflow) {
  const { counts, reason } = workflow;
  const failed = parts.failures(counts);
  const origin = [workflow.user, ago(workflow.age)].filter(Boolean).join(" · ");
  const isWorthSaying = !workflow.is_complete && (reason.is_stuck || !counts.running);
  return html`
    <tr>
      <td class="num muted">${workflow.id}</td>
      <td class="lead">
        <a data-row href="#/workflows/${workflow.id}">${workflow.name}</a>
        <small class=${isWorthSaying && reason.is_stuck ? "warning" : ""}>
          ${isWorthSaying ? reason.text : origin}
        </small>
      </td>
      <td>${parts.badge(stateOf(workflow, reason))}</td>
      <td class="share">
        ${parts.progress(counts)}
        <small>
          <span>${number(counts.completed)} of ${number(workflow.total)}</span>
          <span>${timing(workflow)}</span>
        </small>
      </td>
      ${[counts.running, counts.ready].map(
        (count) => html`<td class="num ${count ? "" : "muted"}">${number(count)}</td>`,
      )}
      <td class="num ${failed ? "error" : "muted"}">${number(failed)}</td>
    </tr>
  `;
}

function list(data) {
  if (!data.stored) {
    return parts.empty(
      "No workflows yet",
      "Start one with `torc run spec.yaml`, and it shows here.",
    );
  }
  if (!data.total) return parts.empty("No workflow matches", html`<a href="#/">Show all</a>`);
  const headings = [">ID", "Workflow", "State", "Progress", ">Running", ">Ready", ">Failed"];
  return [parts.table(headings, data.items.map(row)), parts.pager(data)];
}

export default {
  section: "workflows",
  title: () => "Workflows",
  load: ({ query }) => get("workflows", query),
  draw: (data, { query }) => html`
    <h1>Workflows</h1>
    <div class="tiles">
      ${tile("Open workflows", data.open, "#/?show=open")} ${tile("Running jobs", data.running)}
      ${tile("Ready jobs", data.ready, "#/routing")}
      ${tile("Stranded jobs", data.stranded, "#/routing", data.stranded)}
      ${tile("Runners", data.runners, "#/runners")}
      ${data.silent_runners ? tile("Silent runners", data.silent_runners, "#/runners", true) : ""}
      ${data.lost_runners ? tile("Lost runners", data.lost_runners, "#/runners", true) : ""}
    </div>
    <section class="card">
      <header>
        ${searchBox("Find by name or user", query.search)}
        ${parts.segments(
          "Which workflows",
          Object.entries(SHOWN).map(([show, label]) => [label, { show }]),
          Object.keys(SHOWN).indexOf(query.show ?? "all"),
        )}
      </header>
      ${list(data)}
    </section>
  `,
};
