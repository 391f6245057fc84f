// A workflow's graph, with each sweep as one node, the time of each, and the critical path.

import { link } from "../address.js";
import { counted, duration, number, words } from "../format.js";
import { BOX, layOut } from "../layout.js";
import * as parts from "../parts.js";
import { html, nothing, svg } from "../vendor/lit-html.js";

// A node takes the colour of the first of these that any of its jobs is in.
const URGENCY = ["failed", "terminated", "pending_failed", "running", "ready", "blocked"];
const SMALLEST_SCALE = 0.72;
const NO_PATH = { jobs: 0, nodes: [], edges: [] };

function timeText({ size, time }) {
  if (!time) return "";
  return duration(time.seconds) + (size > 1 ? ` · median ${duration(time.median)}` : "");
}

function details(node) {
  const lines = [
    node.name,
    parts.countsText(node.counts),
    node.labels.length && `Labels: ${node.labels.join(", ")}`,
    node.time && node.size > 1 && `Longest job: ${duration(node.time.longest)}`,
    node.isCritical && "On the critical path",
  ];
  return lines.filter(Boolean).join("\n");
}

function box(node, { x, y }, workflowId) {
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
          class="node ${state} ${size > 1 ? "sweep" : ""} ${node.isCritical ? "critical" : ""}"
          href=${address}
          title=${details(node)}
          .style=${`width:${BOX.width}px;height:${BOX.height}px`}
        >
          <div>
            <b>${node.name}</b>
            ${size > 1 ? html`<span class="muted">×${number(size)}</span>` : nothing}
          </div>
          <div>
            <span class="state">${caption}${node.isChained ? " · chained" : ""}</span>
            ${parts.chips(node.labels)}
          </div>
          <small class="time">${timeText(node)}</small>
          ${size > 1 ? parts.progress(counts) : nothing}
        </a>
      `}
    </foreignObject>
  `;
}

export const pathText = ({ jobs, seconds }) => `${counted(jobs, "job")}, ${duration(seconds)}`;

const legend = (path) => html`
  <footer>
    <b class="critical-key">Critical path</b>
    <span class="muted">${pathText(path)}. No other chain of dependencies took longer.</span>
  </footer>
`;

export default function graph({ nodes, edges, times = [], path = NO_PATH }, workflow) {
  if (!nodes.length) {
    return html`<section class="card">${parts.empty("No jobs", "The graph is empty.")}</section>`;
  }
  const chained = new Set(edges.filter(([from, to]) => from === to).map(([from]) => from));
  const between = edges.filter(([from, to]) => from !== to);
  const critical = new Set(path.edges.map(String));
  const { width, height, places, curves } = layOut(nodes.length, between);
  const size = `max-width:${width}px;min-width:${width * SMALLEST_SCALE}px`;
  const edge = (curve, at) => {
    const mark = critical.has(String(between[at])) ? "critical" : "";
    return svg`<path class="edge ${mark}" d=${curve} marker-end="url(#arrow)" />`;
  };
  const node = (own, at) => {
    const marks = { isChained: chained.has(at), isCritical: path.nodes.includes(at) };
    return box({ ...own, ...marks, number: at, time: times[at] }, places[at], workflow.id);
  };
  return html`
    <section class="card">
      <div class="graph scroll" tabindex="0" aria-label="Graph of jobs">
        <svg viewBox="0 0 ${width} ${height}" .style=${size}>
          <marker
            id="arrow"
            refX="8"
            refY="4"
            markerWidth="8"
            markerHeight="8"
            markerUnits="userSpaceOnUse"
            orient="auto"
          >
            <path d="M0 0L8 4L0 8z" />
          </marker>
          ${curves.map(edge)} ${nodes.map(node)}
        </svg>
      </div>
      ${path.jobs ? legend(path) : nothing}
    </section>
  `;
}
