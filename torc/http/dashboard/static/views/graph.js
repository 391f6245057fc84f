// A workflow's graph, with each sweep as one node.

import { link } from "../address.js";
import { number, words } from "../format.js";
import { BOX, layOut } from "../layout.js";
import * as parts from "../parts.js";
import { html, nothing, svg } from "../vendor/lit-html.js";

// A node takes the colour of the first of these that any of its jobs is in.
const URGENCY = ["failed", "terminated", "pending_failed", "running", "ready", "blocked"];
const SMALLEST_SCALE = 0.72;

function box(node, { x, y }, workflowId, isChained) {
  const { counts, size } = node;
  const state = URGENCY.find((each) => counts[each]) ?? parts.present(counts).at(-1) ?? "blocked";
  const address =
    size > 1
      ? link(`/workflows/${workflowId}/jobs`, { node: node.number })
      : `#/jobs/${node.job_id}`;
  const isAlike = counts[state] === size;
  const caption = isAlike ? words(state) : `${number(counts[state] ?? 0)} ${words(state)}`;
  return svg`
    <foreignObject x=${x - 4} y=${y - 4} width=${BOX.width + 14} height=${BOX.height + 14}>
      ${html`
        <a
          data-row
          class="node ${state} ${size > 1 ? "sweep" : ""}"
          href=${address}
          title="${node.name}: ${parts.tally(counts)}"
          .style=${`width:${BOX.width}px;height:${BOX.height}px`}
        >
          <div>
            <b>${node.name}</b>
            ${size > 1 ? html`<span class="muted">×${number(size)}</span>` : nothing}
          </div>
          <div>
            <span class="state">${caption}${isChained ? " · chained" : ""}</span>
            <span class="labels">${parts.chips(node.labels)}</span>
          </div>
          ${size > 1 ? parts.progress(counts) : nothing}
        </a>
      `}
    </foreignObject>
  `;
}

export default function graph({ nodes, edges }, workflow) {
  if (!nodes.length) {
    return html`<section class="card">${parts.empty("No jobs", "The graph is empty.")}</section>`;
  }
  const chained = new Set(edges.filter(([from, to]) => from === to).map(([from]) => from));
  const between = edges.filter(([from, to]) => from !== to);
  const { width, height, places, curves } = layOut(nodes.length, between);
  const size = `max-width:${width}px;min-width:${width * SMALLEST_SCALE}px`;
  return html`
    <section class="card graph scroll" tabindex="0" aria-label="Graph of jobs">
      <svg viewBox="0 0 ${width} ${height}" .style=${size}>
        <marker id="arrow" refX="5" refY="2.5" markerWidth="5" markerHeight="5" orient="auto">
          <path d="M0 0L5 2.5L0 5z" />
        </marker>
        ${curves.map((curve) => svg`<path class="edge" d=${curve} marker-end="url(#arrow)" />`)}
        ${nodes.map((node, at) =>
          box({ ...node, number: at }, places[at], workflow.id, chained.has(at)),
        )}
      </svg>
    </section>
  `;
}
