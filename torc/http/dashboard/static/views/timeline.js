// When each runner ran which jobs, coloured by stage. Pauses between runs are left out.

import { go, varied } from "../address.js";
import { clock, counted, duration, number, percent, words } from "../format.js";
import * as parts from "../parts.js";
import { html, nothing, svg } from "../vendor/lit-html.js";
import { pathText } from "./graph.js";

const STEPS = [0.002, 0.01, 0.05, 0.2, 0.5, 1, 2, 5, 15, 30, 60, 120, 300, 900, 1800, 3600];
const LONG_STEPS = [2, 6, 12, 24, 48, 168, 720, 8760].map((hours) => hours * 3600);
const TICK_PX = 84;
const WIDEST_PX = 740;
const NAME_PX = 44;
const LANE_PX = 20;
const TALLEST_PX = 160;
const MOST_RUNS_OFFERED = 5;
const ZOOM = 4;

const shareOf = (time, { start, end }) =>
  (Math.min(Math.max(time, start), end) - start) / (end - start);

const trackWidth = () => Math.min(innerWidth - 60, WIDEST_PX);

const spanning = (start, end) => varied({ start, end, run: null });
const around = (middle, span) =>
  spanning((middle - span / 2).toFixed(3), (middle + span / 2).toFixed(3));

function controls({ start, end, first, last }) {
  const span = end - start;
  const middle = (start + end) / 2;
  const wider = span * ZOOM < last - first ? around(middle, span * ZOOM) : spanning(null, null);
  return html`
    <span class="steps end">
      ${parts.step("Earlier", start > first && around(middle - span / 2, span), ",")}
      ${parts.step("Later", end < last && around(middle + span / 2, span), ".")}
      ${parts.step("Zoom in", span > 0.05 && around(middle, span / ZOOM), "+")}
      ${parts.step("Zoom out", (start > first || end < last) && wider, "-")}
    </span>
  `;
}

function runChoice({ runs }, query) {
  if (runs.length < 2) return nothing;
  const numbers = [null, ...runs.slice(-MOST_RUNS_OFFERED).map(({ run }) => String(run))];
  const choice = (run) => [run ? `Run ${run}` : "All runs", { run, start: null, end: null }];
  const chosen = query.start ? -1 : numbers.indexOf(query.run ?? null);
  return parts.segments("Runs", numbers.map(choice), chosen);
}

// Round times of day within each run, as many as there is room for.
function ticks(data) {
  const { start, end, runs } = data;
  const room = ((end - start) * TICK_PX) / trackWidth();
  const step = [...STEPS, ...LONG_STEPS].find((each) => each >= room) ?? end - start;
  const found = [];
  for (const run of runs) {
    const from = Math.max(run.start, start + room / 3, (found.at(-1)?.at ?? 0) + room);
    const until = Math.min(run.end, end - room / 3);
    const zone = new Date(from * 1000).getTimezoneOffset() * 60 - run.left_out;
    for (let at = Math.ceil((from - zone) / step) * step + zone; at < until; at += step) {
      found.push({ at, text: clock(at + run.left_out + 1e-4, step) });
    }
  }
  return found.map(({ at, text }) => ({ left: percent(shareOf(at, data)), text }));
}

function bars({ lanes, bars: all }, data) {
  const pitch = Math.max(Math.min(LANE_PX, TALLEST_PX / lanes), 2);
  const bar = ({ start, end, lane, state, id, name, stage, run, is_critical: isCritical }) => {
    const [left, right] = [shareOf(start, data), shareOf(end, data)];
    const across = `left:${percent(left)};width:${percent(right - left)}`;
    const down = `top:${lane * pitch}px;height:${pitch - (pitch > 6 ? 2 : 0.5)}px`;
    return html`
      <a
        class="bar ${state} stage-${stage} ${isCritical ? "critical" : ""}"
        href="#/jobs/${id}"
        title="${name}: ${words(state)}, ${duration(end - start)}, in run ${run}"
        .style="${across};${down}"
      >
        ${pitch === LANE_PX && (right - left) * trackWidth() > NAME_PX ? name : ""}
      </a>
    `;
  };
  return html`<div class="lanes" .style=${`height:${lanes * pitch}px`}>${all.map(bar)}</div>`;
}

// Each stage's load, on top of those before it.
function stacked({ loads }) {
  let below = [];
  return loads.map(([stage, load]) => {
    below = load.map((jobs, at) => jobs + (below[at] ?? 0));
    return { stage, tops: below };
  });
}

const peakOf = (runner) => Math.max(...stacked(runner).at(-1).tops, 0.01);
const peakText = (runner) => `up to ${number(Math.ceil(peakOf(runner) - 0.05) || 1)} at a time`;

function loadChart(runner, { start, end }) {
  const [layers, peak] = [stacked(runner), peakOf(runner)];
  const area = ({ stage, tops }) => {
    const outline = tops.map((jobs) => `V${-jobs / peak}h1`).join("");
    return svg`<path class="stage-${stage}" d="M0 0${outline}V0z" />`;
  };
  const marks = runner.failing_slices.map((at) => `M${at} -1.2h1v0.12h-1z`);
  const zoom = ({ clientX, currentTarget }) => {
    const { left, width } = currentTarget.getBoundingClientRect();
    go(around(start + ((clientX - left) / width) * (end - start), (end - start) / ZOOM ** 2));
  };
  return html`
    <svg
      class="load"
      role="img"
      aria-label=${peakText(runner)}
      viewBox="0 -1.2 ${layers[0].tops.length} 1.2"
      preserveAspectRatio="none"
      @click=${zoom}
    >
      ${layers.toReversed().map(area)}
      <path class="failed" d=${marks.join("")} />
    </svg>
  `;
}

function legend({ stages, runners }) {
  const stage = ({ number: at, name, attempts }) => html`
    <span class="key stage-${at}">${name} <span class="muted">${number(attempts)}</span></span>
  `;
  const hint = runners.some(({ loads }) => loads)
    ? "Height is jobs at a time, and red marks failures. Click to zoom."
    : "Red marks failures, and stripes what is running or was stopped.";
  return html`<footer class="legend">${stages.map(stage)}<span class="end">${hint}</span></footer>`;
}

export default function timeline(data, workflow, query) {
  if (!data.start) {
    const text = "Jobs show here, by runner, as soon as they start.";
    return html`<section class="card">${parts.empty("Nothing has run yet", text)}</section>`;
  }
  const marks = ticks(data);
  const reruns = data.runs.slice(1).filter(({ start }) => start > data.start && start < data.end);
  const boundary = ({ run, start }) =>
    html`<i class="rerun" title="Run ${run}" .style="left:${percent(shareOf(start, data))}"></i>`;
  const row = (name, remarks, content) => html`
    <div class="who">
      <b>${name}</b>
      ${remarks.filter(Boolean).map((text) => html`<small>${text}</small>`)}
    </div>
    <div class="track">
      ${marks.map(({ left }) => html`<i .style="left:${left}"></i>`)} ${reruns.map(boundary)}
      ${content}
    </div>
  `;
  const runnerRow = (runner) =>
    row(
      runner.host ?? "Gone",
      [`#${runner.id} · ${counted(runner.attempts, "attempt")}`, runner.loads && peakText(runner)],
      runner.loads ? loadChart(runner, data) : bars(runner, data),
    );
  const { path } = data;
  return html`
    <section class="card">
      <header>
        <b>${duration(data.end - data.start)}</b> ${runChoice(data, query)} ${controls(data)}
      </header>
      <div class="timeline">
        <div></div>
        <div class="axis">
          ${marks.map(({ left, text }) => html`<span .style="left:${left}">${text}</span>`)}
        </div>
        ${path.jobs ? row("Critical path", [pathText(path)], bars(path, data)) : nothing}
        ${data.runners.map(runnerRow)}
      </div>
      ${data.total ? parts.pager(data) : parts.empty("Nothing ran at this time", "Zoom out.")}
      ${legend(data)}
    </section>
  `;
}
