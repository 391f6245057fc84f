// Each counted limit, with the jobs that hold it and those that wait for it.

import { link } from "../address.js";
import { ago, counted, number, roughly } from "../format.js";
import * as parts from "../parts.js";
import { html, nothing } from "../vendor/lit-html.js";

const remarks = (...all) => html`<span class="muted">${all.filter(Boolean).join(" · ")}</span>`;

const holder = ({ id, name, amount, user, seconds }) => html`
  <li>
    <a href="#/jobs/${id}">${name}</a>
    ${remarks(amount > 1 && `holds ${number(amount)}`, user, roughly(seconds))}
  </li>
`;

function waiter({ workflow_id: id, name, user, jobs, amount }, limit) {
  const address = link(`/workflows/${id}/jobs`, { status: "ready", limit: limit.name });
  return html`
    <li>
      <a href=${address}>${counted(jobs, "job")} of ${name}</a>
      ${remarks(amount > 1 && `${number(amount)} each`, user)}
    </li>
  `;
}

const list = (title, items, rest) => html`
  <div>
    <small>${title}</small>
    <ul>
      ${items.length ? items : html`<li class="muted">No job</li>`}
      ${rest > 0 ? html`<li class="muted">and ${counted(rest, "more job")}</li>` : nothing}
    </ul>
  </div>
`;

function row(limit) {
  const { holders, waiters, count_age: age } = limit;
  const linked = waiters.reduce((sum, { jobs }) => sum + jobs, 0);
  const waiting = html`<span class="badge waiting">${number(limit.waiting)} waiting</span>`;
  return html`
    <article class="counted-limit">
      <div>
        <p><b>${limit.name}</b> ${limit.waiting ? waiting : nothing}</p>
        ${limit.total || limit.used ? parts.meter([limit.used, limit.total]) : "0 / 0"}
        ${age == null ? nothing : html`<small>Follows a command, last counted ${ago(age)}</small>`}
      </div>
      ${list("Held by", holders.map(holder), limit.holder_count - holders.length)}
      ${list(
        "Waiting",
        waiters.map((each) => waiter(each, limit)),
        limit.waiting - linked,
      )}
    </article>
  `;
}

export default function limits(title, all, areAwaited) {
  const shown = all.filter(({ waiting }) => Boolean(waiting) === areAwaited);
  if (!shown.length) return nothing;
  return html`
    <section class="card">
      <header><h2>${title}</h2></header>
      ${shown.map(row)}
    </section>
  `;
}
