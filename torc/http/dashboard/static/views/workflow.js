// One workflow: its progress and reasons, above a tab.

import * as actions from "../actions.js";
import { link, refresh } from "../address.js";
import { get } from "../api.js";
import { ago, number, words } from "../format.js";
import * as parts from "../parts.js";
import { mayChange } from "../session.js";
import { html, nothing } from "../vendor/lit-html.js";
import failures from "./failures.js";
import graph from "./graph.js";
import jobs from "./jobs.js";
import results from "./results.js";
import { runnersTab as runners } from "./runners.js";
import timeline from "./timeline.js";
import { stateOf, timing } from "./workflows.js";

const TABS = { jobs, graph, timeline, runners, results, failures };
const NOTABLE = ["allocation_pending", "runner_lost", "runner_silent", "limit"];
const MOST_REASONS = 3;

// A tab that is being opened may come without its slow parts.
let openPath;

function buttons(workflow) {
  if (!mayChange(workflow)) return nothing;
  const what = "what did not succeed or has changed";
  const rerun = () => actions.rerun({ workflow, what, fields: { id: workflow.id } });
  const isHeld = !workflow.is_started && !workflow.is_complete;
  return html`
    ${
      isHeld
        ? html`<button class="primary" @click=${() => actions.start(workflow)}>Start</button>`
        : nothing
    }
    <button ?disabled=${isHeld} @click=${rerun}>Rerun</button>
    <button ?disabled=${workflow.is_complete} @click=${() => actions.cancel(workflow)}>
      Cancel workflow
    </button>
  `;
}

// While jobs run, being busy needs no mention.
function reasons({ id, reasons: all, counts, is_complete: isComplete }) {
  const notable = all.filter((reason) => reason.is_stuck || NOTABLE.includes(reason.kind));
  const shown = notable.length || counts.running || isComplete ? notable : all;
  const more = html`<p class="muted"><code>torc why --workflow ${id}</code> has the rest.</p>`;
  return [
    shown.slice(0, MOST_REASONS).map((reason) => parts.reasonBox(reason)),
    shown.length > MOST_REASONS ? more : nothing,
  ];
}

function summary(workflow) {
  const { counts } = workflow;
  const item = (name, count, filter) => html`
    <a class=${name} href=${link(`/workflows/${workflow.id}/jobs`, filter)}>
      <b>${number(count)}</b> ${words(name)}
    </a>
  `;
  return html`
    ${parts.progress(counts)}
    <div class="legend">
      ${parts.present(counts).map((status) => item(status, counts[status], { status }))}
      ${workflow.flaky ? item("flaky", workflow.flaky, { flaky: true }) : nothing}
      <span class="end">${timing(workflow)}</span>
    </div>
  `;
}

export default {
  section: "workflows",
  title: (data) => data.name,

  async load({ id, tab = "jobs", query, path }) {
    const [workflow, content] = await Promise.all([
      get("workflow", { id }),
      get(tab, { ...query, id, is_opening: path !== openPath }),
    ]);
    return { ...workflow, content };
  },

  draw(workflow, { id, tab = "jobs", query, path }) {
    openPath = path;
    if (workflow.content.is_partial) setTimeout(refresh);
    const about = [workflow.description, workflow.user, `created ${ago(workflow.age)}`];
    if (workflow.run_id > 1) about.push(`run ${workflow.run_id}`);
    const tabLink = (name, at) => html`
      <a
        href="#/workflows/${id}/${name}"
        data-key=${at + 1}
        aria-current=${parts.current(name === tab)}
      >
        ${name[0].toUpperCase() + name.slice(1)}
      </a>
    `;
    return html`
      <header class="heading">
        <div>
          <h1>
            ${workflow.name} <span class="muted">#${workflow.id}</span>
            ${parts.badge(stateOf(workflow, workflow.reasons[0]))}
          </h1>
          <p class="muted">${about.filter(Boolean).join(" · ")}</p>
        </div>
        ${buttons(workflow)}
      </header>
      <section class="summary">${summary(workflow)}</section>
      ${reasons(workflow)}
      <nav class="tabs" aria-label="Parts of the workflow">${Object.keys(TABS).map(tabLink)}</nav>
      ${TABS[tab](workflow.content, workflow, query)}
    `;
  },
};
