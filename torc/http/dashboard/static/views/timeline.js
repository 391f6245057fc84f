// When each runner ran which jobs.

import { go, varied } from "../address.js";
import { clock, counted, duration, number, percent, words } from "../format.js";
import * as parts from "../parts.js";
import { html, nothing } from "../vendor/lit-html.js";

const STEPS = [0.002, 0.01, 0.05, 0.2, 0.5, 1, 2, 5, 15, 30, 60, 120, 300, 900, 1800, 3600];
const LONG_STEPS = [2, 6, 12, 24, 48, 168, 720, 8760].map((hours) => hours * 3600);
const MOST_TICKS = 8;
const LANE_PX = 20;
const TALLEST_PX = 160;
const ZOOM = 4;

function around(middle, span) {
  const [start, end] = [middle - span / 2, middle + span / 2];
  return varied({ start: start.toFixed(3), end: end.toFixed(3) });
}

function controls({ start, end, first, last }, query) {
  const span = end - start;
  const middle = (start + end) / 2;
  const all = varied({ start: first, end: null });
  const wider = span * ZOOM < last - first ? around(middle, span * ZOOM) : all;
  return html`
    ${parts.step("Earlier", start > first && around(middle - span / 2, span), ",")}
    ${parts.step("Later", end < last && around(middle + span / 2, span), ".")}
    ${parts.step("Zoom in", span > 0.05 && around(middle, span / ZOOM), "+")}
    ${parts.step("Zoom out", (start > first || end < last) && wider, "-")}
    ${parts.step("This run", query.start && varied({ start: null, end: null }))}
  `;
}

function ticks({ start, end }) {
  const steps = [...STEPS, ...LONG_STEPS];
  const step = steps.find((each) => (end - start) / each <= MOST_TICKS) ?? end - start;
  const zone = new Date(start * 1000).getTimezoneOffset() * 60;
  const found = [];
  for (let time = Math.ceil((start - zone) / step) * step + zone; time < end; time += step) {
    found.push({ left: percent((time - start) / (end - start)), text: clock(time + 1e-4, step) });
  }
  return found;
}

function bars(runner, { start, end }) {
  const pitch = Math.max(Math.min(LANE_PX, TALLEST_PX / runner.lanes), 2);
  const share = (time) => (Math.min(Math.max(time, start), end) - start) / (end - start);
  const bar = ([began, ended, lane, state, id, name]) => {
    const width = share(ended) - share(began);
    const across = `left:${percent(share(began))};width:${percent(width)}`;
    const down = `top:${lane * pitch}px;height:${pitch - (pitch > 6 ? 2 : 0.5)}px`;
    const title = `${name}: ${words(state)}, ${duration(ended - began)}`;
    return html`
      <a class="bar ${state}" href="#/jobs/${id}" title=${title} .style="${across};${down}">
        ${pitch === LANE_PX && width > 0.05 ? name : ""}
      </a>
    `;
  };
  const height = `height:${runner.lanes * pitch}px`;
  return html`<div class="lanes" .style=${height}>${runner.bars.map(bar)}</div>`;
}

const peakText = ({ load }) => `up to ${number(Math.ceil(Math.max(...load)))} at a time`;

function loadChart(runner, { start, end }) {
  const peak = Math.max(...runner.load, 0.01);
  const outline = runner.load.map((jobs) => `V${-jobs / peak}h1`).join("");
  const marks = runner.failures.map((count, at) => (count ? `M${at} -1.2h1v0.12h-1z` : ""));
  const zoom = ({ clientX, currentTarget }) => {
    const { left, width } = currentTarget.getBoundingClientRect();
    go(around(start + ((clientX - left) / width) * (end - start), (end - start) / ZOOM ** 2));
  };
  return html`
    <svg
      class="load"
      role="img"
      aria-label=${peakText(runner)}
      viewBox="0 -1.2 ${runner.load.length} 1.2"
      preserveAspectRatio="none"
      @click=${zoom}
    >
      <path class="completed" d="M0 0${outline}V0z" />
      <path class="failed" d=${marks.join("")} />
    </svg>
  `;
}

export default function timeline(data, workflow, query) {
  if (!data.start) {
    const text = "Jobs show here, by runner, as soon as they start.";
    return html`<section class="card">${parts.empty("Nothing has run yet", text)}</section>`;
  }
  const marks = ticks(data);
  const row = (runner) => html`
    <div class="who">
      <b>${runner.host ?? "Gone"}</b>
      <small>#${runner.id} · ${counted(runner.attempts, "attempt")}</small>
      ${data.has_bars ? nothing : html`<small>${peakText(runner)}</small>`}
    </div>
    <div class="track">
      ${marks.map(({ left }) => html`<i .style="left:${left}"></i>`)}
      ${data.has_bars ? bars(runner, data) : loadChart(runner, data)}
    </div>
  `;
  const hint =
    "Too many to draw each: height is jobs at a time, red marks failures. Click to zoom.";
  return html`
    <section class="card">
      <header>
        <b>${duration(data.end - data.start)}</b>
        <span class="muted">${data.has_bars ? nothing : hint}</span>
        <span class="end"></span>
        ${controls(data, query)}
      </header>
      <div class="timeline">
        <div></div>
        <div class="axis">
          ${marks.map(({ left, text }) => html`<span .style="left:${left}">${text}</span>`)}
        </div>
        ${data.runners.map(row)}
      </div>
      ${data.total ? parts.pager(data) : parts.empty("Nothing ran at this time", "Zoom out.")}
    </section>
  `;
}
