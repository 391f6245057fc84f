// A workflow's jobs. The buttons act on all that the list holds at the click, on every page.

import * as actions from "../actions.js";
import { go, varied } from "../address.js";
import { counted, duration, words } from "../format.js";
import * as parts from "../parts.js";
import { searchBox } from "../search.js";
import { mayChange } from "../session.js";
import { html, nothing } from "../vendor/lit-html.js";

const HEADINGS = [">ID", "Job", "State", "Labels", ">Priority", ">Attempt", ">Exit", ">Time"];
const MOST_NAMED = 5;

const row = (job) => html`
  <tr>
    <td class="num muted">${job.id}</td>
    <td class="lead">
      <div class="with-command">
        <a data-row href="#/jobs/${job.id}">${job.name}</a>
        <samp class="muted" title=${job.command}>${job.command}</samp>
      </div>
    </td>
    <td>${parts.jobBadges(job)}</td>
    <td>${parts.chips(job.labels)}</td>
    <td class="num ${job.priority ? "" : "muted"}">${job.priority}</td>
    <td class="num ${job.attempt > 1 ? "" : "muted"}">${job.attempt}</td>
    <td class="num ${job.code ? "error" : "muted"}">${job.code}</td>
    <td class="num">${duration(job.seconds)}</td>
  </tr>
`;

const removable = (text, key) => html`
  <a class="chip removable" href=${varied({ [key]: null })} title="Remove the filter">${text} ×</a>
`;

function filters(page, query) {
  const choose = ({ target }) => go(varied({ status: target.value || null }));
  const option = (status) =>
    html`<option value=${status} .selected=${status === query.status}>${words(status)}</option>`;
  return html`
    ${searchBox("Find by name or ID", query.search)}
    <select aria-label="State" data-filter="status" @change=${choose}>
      <option value="" .selected=${!query.status}>Any state</option>
      ${parts.STATES.map(option)}
    </select>
    ${"labels" in query ? removable(`labels: ${query.labels || "none"}`, "labels") : nothing}
    ${"node" in query ? removable(page.node_name, "node") : nothing}
    ${"flaky" in query ? removable("flaky", "flaky") : nothing}
    ${"limit" in query ? removable(`needs ${query.limit}`, "limit") : nothing}
    ${"failure" in query ? removable(query.failure, "failure") : nothing}
  `;
}

function filterInWords(page, query) {
  const conditions = [
    query.status && `the state ${words(query.status)}`,
    query.search && `“${query.search}” in the name`,
    "labels" in query && (query.labels ? `the labels ${query.labels}` : "no labels"),
    "node" in query && `the node ${page.node_name}`,
    "flaky" in query && "a flaky pass",
    "limit" in query && `a need for ${query.limit}`,
    "failure" in query && `the failure “${query.failure}”`,
  ].filter(Boolean);
  if (!conditions.length) return "All jobs of the workflow:";
  return `The jobs that were listed with ${conditions.join(" and ")}:`;
}

function buttons(page, workflow, query) {
  const jobs = {
    workflow,
    what: counted(page.total, "job"),
    fields: { id: workflow.id, positions: page.positions },
    filter: filterInWords(page, query),
    count: page.total,
    names: page.items.slice(0, MOST_NAMED).map((job) => job.name),
  };
  const count = html`<span class="muted end">${jobs.what}</span>`;
  if (!mayChange(workflow)) return count;
  const labels = query.labels ? query.labels.split(",") : [];
  const button = (text, action) =>
    html`<button ?disabled=${!page.total} @click=${action}>${text}</button>`;
  return [
    count,
    button("Relabel", () => actions.relabel(jobs, labels)),
    button("Priority", () => actions.prioritize(jobs)),
    button("Cancel", () => actions.cancelJobs(jobs)),
  ];
}

export default (page, workflow, query) => html`
  <section class="card">
    <header>${filters(page, query)} ${buttons(page, workflow, query)}</header>
    ${
      page.total
        ? [parts.table(HEADINGS, page.items.map(row)), parts.pager(page)]
        : parts.empty(
            "No job matches",
            html`<a href="#/workflows/${workflow.id}">Show all jobs</a>`,
          )
    }
  </section>
`;
