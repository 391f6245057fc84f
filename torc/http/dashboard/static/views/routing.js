// Each label set's ready jobs, against the runners that cover it.

import { link } from "../address.js";
import { get } from "../api.js";
import { counted, number, roughly } from "../format.js";
import * as parts from "../parts.js";
import { html, nothing } from "../vendor/lit-html.js";
import limits from "./limits.js";

const more = (count, address) =>
  count > 0 ? html`<a class="muted" href=${address}>and ${number(count)} more</a>` : nothing;

const runnerCard = (runner) => html`
  <div class="runner">
    <div><b>${runner.host}</b> ${parts.badge(runner.state)}</div>
    <div>
      <span class="muted">#${runner.id} · ${counted(runner.jobs[0], "job")}</span>
      ${parts.chips(runner.labels)}
    </div>
  </div>
`;

function stateOf(route) {
  if (route.stranded) return "stranded";
  if (route.reasons.length || route.awaited_limits.length) return "waiting";
  if (route.runner_count && route.runners.every(({ state }) => state === "silent")) return "silent";
  return route.runner_count ? "served" : route.ready ? "waiting" : "uncovered";
}

function routeRow(route) {
  const state = stateOf(route);
  // In any state, so that a relabel from there also mends the jobs that are still blocked.
  const filter = { labels: route.labels.join(",") };
  const workflowLink = ({ id, name }) =>
    html`<a data-row href=${link(`/workflows/${id}/jobs`, filter)}>${name}</a>`;
  const none = route.ready ? "No runner" : "No runner yet. None of these jobs is ready.";
  return html`
    <article class="card route ${state}">
      <div class="demand">
        <h2>${route.labels.length ? parts.chips(route.labels) : "No labels"}</h2>
        <p>
          <b>${number(route.ready)}</b> ready
          <span class="muted">
            of ${number(route.unfinished)} unfinished
            ${route.ready ? `· waiting up to ${roughly(route.oldest_seconds)}` : ""}
          </span>
        </p>
        ${route.stranded ? html`<p class="error">${number(route.stranded)} stranded</p>` : nothing}
        ${route.awaited_limits.map((name) => html`<p class="warning">Waiting for ${name}</p>`)}
        <p class="links">
          ${route.workflows.map(workflowLink)}
          ${more(route.workflow_count - route.workflows.length, "#/?show=open")}
        </p>
      </div>
      <div class="wire">${parts.badge(state)}</div>
      <div class="supply">
        ${route.runner_count ? route.runners.map(runnerCard) : html`<p class="vacant">${none}</p>`}
        ${more(route.runner_count - route.runners.length, "#/runners")}
      </div>
      ${route.reasons.map((reason) => parts.reasonBox(reason))}
    </article>
  `;
}

function routes({ routes: shown, total }) {
  const none = parts.empty("Nothing to route", "No workflow has unfinished jobs.");
  if (!total) return html`<section class="card">${none}</section>`;
  const rest = html`<p class="muted">${counted(total - shown.length, "smaller set")} left out.</p>`;
  return [shown.map(routeRow), total > shown.length ? rest : nothing];
}

const spare = (data) => html`
  <section class="card">
    <header><h2>Runners that no unfinished job matches</h2></header>
    <div class="supply padded">
      ${data.spare.map(runnerCard)} ${more(data.spare_count - data.spare.length, "#/runners")}
    </div>
  </section>
`;

export default {
  section: "routing",
  title: () => "Routing",
  load: () => get("routing"),
  draw: (data) => html`
    <header class="heading">
      <div>
        <h1>Routing</h1>
        <p class="muted">
          A job goes to a runner that has all its labels. A job without any goes only to a runner
          without any.
        </p>
      </div>
    </header>
    ${limits("Limits that jobs wait for", data.limits, true)} ${routes(data)}
    ${limits("Limits that no job waits for", data.limits, false)}
    ${data.spare_count ? spare(data) : nothing}
  `,
};
