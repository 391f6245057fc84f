// Pieces that several views use. Whatever goes into a template stays text.

import { here, varied } from "./address.js";
import { number, percent, words } from "./format.js";
import { html, nothing } from "./vendor/lit-html.js";

// In the order in which a progress bar stacks them.
export const STATES = [
  "completed",
  "failed",
  "terminated",
  "pending_failed",
  "canceled",
  "disabled",
  "running",
  "ready",
  "blocked",
  "uninitialized",
];

export const present = (counts) => STATES.filter((state) => counts[state]);
export const failures = (counts) =>
  (counts.failed ?? 0) + (counts.terminated ?? 0) + (counts.pending_failed ?? 0);
export const countsText = (counts) =>
  present(counts)
    .map((state) => `${number(counts[state])} ${words(state)}`)
    .join(", ");

export const current = (isCurrent) => (isCurrent ? "page" : nothing);
export const badge = (state) => html`<span class="badge ${state}">${words(state)}</span>`;
export const jobBadges = (job) => html`${badge(job.status)} ${job.is_flaky ? badge("flaky") : ""}`;
const chip = (label) => html`<span class="chip">${label}</span>`;
export const chips = (labels) => html`<span class="chips">${labels.map(chip)}</span>`;

// The first few of `count` jobs, each marked with its state.
export function jobLinks(jobs, count) {
  const link = ({ id, name, status }) =>
    html`<a class=${status} title=${words(status)} href="#/jobs/${id}">${name}</a>`;
  const rest = count > jobs.length ? `and ${number(count - jobs.length)} more` : nothing;
  return html`<span class="legend">${jobs.map(link)}${rest}</span>`;
}

// One of several views of the same thing. Each choice is a label and the filters that it sets.
export const segments = (name, choices, chosen) => html`
  <nav class="segments" aria-label=${name}>
    ${choices.map(
      ([label, filters], at) =>
        html`<a href=${varied(filters)} aria-current=${current(at === chosen)}>${label}</a>`,
    )}
  </nav>
`;

// torc's messages mark commands with backticks.
export const prose = (text) =>
  text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? html`<code>${part}</code>` : part));

export const empty = (title, text) => html`
  <div class="empty">
    <h2>${title}</h2>
    <p>${typeof text === "string" ? prose(text) : text}</p>
  </div>
`;

export const progress = (counts) => html`
  <div class="progress" role="img" aria-label=${countsText(counts)} title=${countsText(counts)}>
    ${present(counts).map((state) => html`<i class=${state} .style="flex:${counts[state]}"></i>`)}
  </div>
`;

export function meter([used, total], spell = number) {
  if (total === 0 && !used) return html`<span class="muted">–</span>`;
  const width = `width:${percent(Math.min(used / total, 1))}`;
  return html`
    <span class="meter">
      ${spell(used)}
      ${
        total == null
          ? nothing
          : html`<span class="muted">/ ${spell(total)}</span><span><i .style=${width}></i></span>`
      }
    </span>
  `;
}

export function reasonBox(reason, ownJobId) {
  const hasLink = reason.job_id && reason.job_id !== ownJobId;
  const hasHolders = reason.kind.startsWith("limit") && here().path !== "/routing";
  const tone = reason.is_stuck ? "stuck" : reason.kind;
  return html`
    <div class="reason ${tone}">
      <div>
        <p>${prose(reason.text)}</p>
        ${reason.advice ? html`<p class="muted">${prose(reason.advice)}</p>` : nothing}
      </div>
      ${hasHolders ? html`<a href="#/routing">Holders →</a>` : nothing}
      ${hasLink ? html`<a href="#/jobs/${reason.job_id}">Job ${reason.job_id} →</a>` : nothing}
    </div>
  `;
}

// A heading that starts with ">" is of a column of numbers.
export const table = (headings, rows) => html`
  <div class="scroll">
    <table>
      <thead>
        <tr>
          ${headings.map(
            (text) => html`<th class=${text[0] === ">" ? "num" : ""}>${text.replace(">", "")}</th>`,
          )}
        </tr>
      </thead>
      <tbody>
        ${rows}
      </tbody>
    </table>
  </div>
`;

export const step = (label, address, key) =>
  html`<a class="button" data-key=${key} href=${address || nothing}>${label}</a>`;

export function pager({ page, page_rows: size, total }) {
  if (total <= size) return nothing;
  const last = Math.ceil(total / size);
  const to = (other) => other !== page && other >= 1 && other <= last && varied({ page: other });
  const range = `${number((page - 1) * size + 1)}–${number(Math.min(page * size, total))}`;
  return html`
    <nav class="pager" aria-label="Pages">
      <span class="muted">${range} of ${number(total)}</span>
      ${step("First", to(1))} ${step("Previous", to(page - 1), "[")}
      ${step("Next", to(page + 1), "]")} ${step("Last", to(last))}
    </nav>
  `;
}
