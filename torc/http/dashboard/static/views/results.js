// One metric of a workflow's completed jobs, plotted against one parameter.

import { go, varied } from "../address.js";
import { counted, figure, number, percent } from "../format.js";
import * as parts from "../parts.js";
import { html, nothing, svg } from "../vendor/lit-html.js";

const MARGIN = 0.04;
const TICK_PX = 110;
const WIDEST_PX = 1100;
const Y_TICKS = 5;
const CROWD = 300;

// From a place on an axis to its share of the plot.
function scale({ low, high, categories }) {
  const margin = categories || low === high ? 0.5 : MARGIN * (high - low);
  return (place) => (low === high ? 0.5 : (place - low + margin) / (high - low + 2 * margin));
}

function roundNumbers(low, high, most) {
  const least = (high - low) / most;
  const power = 10 ** Math.floor(Math.log10(least));
  const step = [1, 2, 5, 10].map((each) => each * power).find((each) => each >= least);
  const first = Math.ceil(low / step - 1e-9);
  const count = Math.min(Math.floor(high / step + 1e-9) - first + 1, most + 1);
  return Array.from({ length: count }, (_, at) => (first + at) * step);
}

// A tick has all the digits that tell it from its neighbours.
function tickText(value) {
  const exact = +value.toPrecision(12);
  return +figure(exact).replaceAll(",", "") === exact ? figure(exact) : String(exact);
}

// Pairs of a place and its text.
function ticks({ low, high, is_log: isLog, categories }, most) {
  if (categories) {
    return categories.filter((_, at) => at % Math.ceil(categories.length / most) === 0);
  }
  const [least, greatest] = isLog ? [10 ** low, 10 ** high] : [low, high];
  if (low === high) return [[low, figure(least)]];
  if (isLog && high - low >= 2) {
    const powers = roundNumbers(low, high, Math.min(most, Math.floor(high - low)));
    return powers.map((power) => [power, figure(10 ** power)]);
  }
  const values = roundNumbers(least, greatest, most).filter((value) => !isLog || value > 0);
  return values.map((value) => [isLog ? Math.log10(value) : value, tickText(value)]);
}

function chart({ x, y, plot }) {
  const [across, up] = [scale(plot.axes.x), scale(plot.axes.y)];
  const radius = plot.points.length > CROWD ? 2.5 : 4.5;
  const dot = ([left, top, series, id, name, parameter, metric]) => svg`
    <a href="#/jobs/${id}" tabindex="-1">
      <title>${name}\n${x} = ${parameter}\n${y} = ${metric}</title>
      <circle
        class="stage-${series}"
        cx=${percent(across(left))}
        cy=${percent(1 - up(top))}
        r=${radius}
      />
    </a>
  `;
  // Categories have no order, so their means are not joined.
  const half = 0.3 * (across(1) - across(0) || 0.5);
  const mean = ([left, top], at) =>
    plot.axes.x.categories
      ? `M${across(left) - half} ${1 - up(top)}h${2 * half}`
      : `${at ? "L" : "M"}${across(left)} ${1 - up(top)}`;
  const line = (means, series) =>
    svg`<path class="mean stage-${series}" d=${means.map(mean).join("")} />`;
  const xTick = ([place, text]) =>
    html`<span class="x-tick" title=${text} .style="left:${percent(across(place))}">${text}</span>`;
  const yTick = ([place, text]) =>
    html`<span class="y-tick" .style="bottom:${percent(up(place))}"><span>${text}</span></span>`;
  const mostAcross = Math.max(Math.floor(Math.min(innerWidth, WIDEST_PX) / TICK_PX), 3);
  return html`
    <figure class="scatter">
      <b>${y}</b>
      <div>
        ${ticks(plot.axes.y, Y_TICKS).map(yTick)} ${ticks(plot.axes.x, mostAcross).map(xTick)}
        <svg role="img" aria-label="${y} against ${x}">
          ${plot.points.map(dot)}
          <svg viewBox="0 0 1 1" preserveAspectRatio="none">${plot.means.map(line)}</svg>
        </svg>
      </div>
      <b>${x}</b>
    </figure>
  `;
}

function choice(label, key, names, chosen, reset = {}) {
  const choose = ({ target }) => go(varied({ [key]: target.value || null, ...reset }));
  const option = (name) =>
    html`<option value=${name} .selected=${name === chosen}>${name || "nothing"}</option>`;
  return html`<label>${label} <select @change=${choose}>${names.map(option)}</select></label>`;
}

// Only an axis whose values are all positive can be logarithmic.
function logSwitch(label, key, axis) {
  if (!axis || axis.categories || !(axis.is_log || axis.low > 0)) return nothing;
  const change = () => go(varied({ [key]: !axis.is_log }));
  return html`
    <label><input type="checkbox" .checked=${axis.is_log} @change=${change} /> ${label}</label>
  `;
}

function legend({ by, has_colours: hasColours, plot }, workflow) {
  const key = (name, at) => html`<span class="key stage-${at}">${by} = ${name || "none"}</span>`;
  const without = workflow.counts.completed - plot.jobs;
  const remarks = [
    by && !hasColours && `${by} has too many values to colour by.`,
    `${counted(plot.jobs, "completed job")}; the line is their mean.`,
    plot.points.length < plot.jobs && "Dots that would overlap are drawn once.",
    without > 0 && `Left out for lack of a value or a finite number: ${number(without)}.`,
  ];
  return html`
    <footer class="legend">
      ${hasColours ? plot.series.map(key) : nothing}
      <span class="end">${remarks.filter(Boolean).join(" ")}</span>
    </footer>
  `;
}

const extreme = ({ which, value, id, name, parameters }, metric) => html`
  <a data-row class="card tile" href="#/jobs/${id}">
    <span>The ${which} ${metric}</span><b title=${value}>${figure(value)}</b>
    <span class="job-name">${name}</span>
    ${parts.chips(Object.entries(parameters).map((pair) => pair.join(" = ")))}
  </a>
`;

export default function results(data, workflow) {
  const { parameters, metrics, x, y, by, plot } = data;
  if (!x) {
    const text =
      "Completed jobs that have `parameters` show here, with their times and the numbers that " +
      "they write to `$TORC_METRICS_FILE`.";
    return html`<section class="card">${parts.empty("Nothing to plot", text)}</section>`;
  }
  return html`
    <section class="card">
      <header class="choices">
        ${choice("Plot", "y", metrics, y, { log_y: null })}
        ${choice("against", "x", parameters, x, { log_x: null })}
        ${parameters.length > 1 ? choice("coloured by", "by", ["", ...parameters], by) : nothing}
        <span class="end"></span>
        ${logSwitch("Log x", "log_x", plot?.axes.x)} ${logSwitch("Log y", "log_y", plot?.axes.y)}
      </header>
      ${
        plot
          ? [chart(data), legend(data, workflow)]
          : parts.empty("Nothing to plot", `No completed job has both ${x} and a finite ${y}.`)
      }
    </section>
    <div class="extremes">${plot?.extremes.map((each) => extreme(each, y))}</div>
  `;
}
