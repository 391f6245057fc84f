// A workflow's failed jobs, grouped by what they said, and its flaky ones.

import { link } from "../address.js";
import { counted } from "../format.js";
import * as parts from "../parts.js";
import { html, nothing } from "../vendor/lit-html.js";

function row({ signature, count, message, example, code }, workflow) {
  const address = link(`/workflows/${workflow.id}/jobs`, { failure: signature });
  return html`
    <li>
      <a data-row class="count" href=${address}>${counted(count, "job")}</a>
      <div>
        <samp>${count > 1 ? signature : message}</samp>
        <small>
          ${count > 1 ? "For example," : nothing}
          <a href="#/jobs/${example.id}">${example.name}</a>
          ${code ? `exited with ${code}` : nothing}
          ${count > 1 && message !== signature ? html`and said <samp>${message}</samp>` : nothing}
        </small>
      </div>
    </li>
  `;
}

const flaky = ({ id, flaky: count }) => html`
  <p class="reason flaky">
    <span>
      <a href=${link(`/workflows/${id}/jobs`, { flaky: true })}>${counted(count, "flaky job")}</a>
      failed at first, and completed on a retry.
    </span>
  </p>
`;

function groups(page, workflow) {
  if (!page.total) {
    const text = "Jobs that fail show here, grouped by their messages.";
    return html`<section class="card">${parts.empty("No failed jobs", text)}</section>`;
  }
  const failed = counted(parts.failures(workflow.counts), "job");
  return html`
    <section class="card">
      <header>
        <h2>${failed} failed in ${counted(page.total, "way")}</h2>
        <span class="muted">Numbers, times and paths do not tell messages apart.</span>
      </header>
      <ul class="groups">
        ${page.items.map((group) => row(group, workflow))}
      </ul>
      ${parts.pager(page)}
    </section>
  `;
}

export default (page, workflow) => [
  workflow.flaky ? flaky(workflow) : nothing,
  groups(page, workflow),
];
