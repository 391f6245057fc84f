// An attempt's memory and CPU, against what its job asked for.

import { bytes, duration, percent } from "../format.js";
import { html, nothing } from "../vendor/lit-html.js";

const HEADROOM = 1.2;
const cores = (share) => `${+(share / 100).toFixed(2)} CPU${share === 100 ? "" : "s"}`;

function curve(points, top) {
  const last = points.at(-1)[0];
  const line = points.map(([time, value]) => `L${time / last} ${1 - value / top}`).join("");
  const start = `0 ${1 - points[0][1] / top}`;
  return html`
    <svg viewBox="0 0 1 1" preserveAspectRatio="none" aria-hidden="true">
      <path class="area" d="M0 1L${start}${line}V1z" />
      <path class="line" d="M${start}${line}" />
    </svg>
    <span class="from">0s</span><span class="until">${duration(last)}</span>
  `;
}

function columns(amounts, top) {
  const column = ([name, value]) =>
    html`<div .style="height:${percent(value / top)}"><span>${name}</span></div>`;
  const known = Object.entries(amounts).filter(([, value]) => value != null);
  return html`<div class="columns">${known.map(column)}</div>`;
}

// Without samples over time, the average and the peak are all that is known.
function plot({ title, points, asked, peak, average, spell }) {
  const hasCurve = points.length > 1;
  if (points.length) peak = Math.max(peak ?? 0, ...points.map(([, value]) => value));
  if (peak == null) return nothing;
  const top = HEADROOM * Math.max(peak, asked ?? 0, 1);
  const share = asked ? ` · ${Math.round((100 * peak) / asked)}% of what it asked for` : "";
  const limit = html`
    <div class="asked" .style="bottom:${percent(asked / top)}">
      <span>asked for ${spell(asked)}</span>
    </div>
  `;
  return html`
    <section class="card">
      <header>
        <h2>${title}</h2>
        <span class="end ${asked && peak > 1.1 * asked ? "warning" : "muted"}">
          peak ${spell(peak)}${share}
        </span>
      </header>
      <div class="plot">
        ${hasCurve ? curve(points, top) : columns({ average, peak }, top)}
        ${asked ? limit : nothing}
      </div>
    </section>
  `;
}

export function drawUsage({ chosen, output: { points }, needs, declares_needs: isDeclared }) {
  const plots = [
    plot({
      title: "Memory",
      points: points.map(([time, memory]) => [time, memory]),
      asked: isDeclared ? (needs.memory_mib ?? 1) * 1024 ** 2 : null,
      peak: chosen.peak_memory,
      average: chosen.avg_memory,
      spell: bytes,
    }),
    plot({
      title: "CPU",
      points: points.map(([time, , cpu]) => [time, cpu]),
      asked: 100 * (needs.num_cpus ?? 1),
      peak: chosen.peak_cpu,
      average: chosen.avg_cpu,
      spell: cores,
    }),
  ];
  return plots.some((each) => each !== nothing) ? html`<div class="plots">${plots}</div>` : nothing;
}
