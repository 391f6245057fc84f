// Each change asks first, and says what it will do. A `selection` is a workflow's id and a filter.

import { refresh } from "./address.js";
import { post } from "./api.js";
import { ask, toast } from "./dialogs.js";
import { counted, sentence } from "./format.js";
import { html } from "./vendor/lit-html.js";

const sending = (name, fields) => async (values) => {
  toast((await post(name, { ...fields, ...values })).message);
  refresh();
};

export const start = (workflow) =>
  ask({
    title: `Start ${workflow.name}?`,
    body: html`<p>Its jobs become ready, and any matching runner may take them.</p>`,
    verb: "Start",
    perform: sending("start", { id: workflow.id }),
  });

export const cancel = (workflow) =>
  ask({
    title: `Cancel ${workflow.name}?`,
    body: html`<p>Its running jobs are stopped, and its waiting jobs and allocations canceled.</p>`,
    verb: "Cancel workflow",
    isDangerous: true,
    perform: sending("cancel", { id: workflow.id }),
  });

export const cancelJobs = (selection, what) =>
  ask({
    title: `Cancel ${what}?`,
    body: html`<p>A running job is stopped. For its dependents, it is as if it had failed.</p>`,
    verb: selection.job ? "Cancel job" : "Cancel jobs",
    isDangerous: true,
    perform: sending("cancel-jobs", selection),
  });

export async function rerun(selection, what) {
  const plan = await post("rerun", { ...selection, dry_run: true }).catch((error) => {
    toast(sentence(error.message));
  });
  if (!plan) return;
  if (!plan.jobs) return toast("Nothing would run again.");
  // As on the command line, these stop a rerun unless it is forced.
  const obstacles = [
    plan.running &&
      `The workflow has ${counted(plan.running, "running job")}. Those that run again are stopped.`,
    plan.missing_inputs.length && `Inputs not found from here: ${plan.missing_inputs.join(", ")}`,
  ].filter(Boolean);
  const force = obstacles.length > 0;
  ask({
    title: `Rerun ${what}?`,
    body: html`
      <p>${counted(plan.jobs, "job")} will run again. Earlier attempts and their logs stay.</p>
      <ul>
        ${plan.reasons.map(([reason, jobs]) => html`<li>${counted(jobs, "job")}: ${reason}</li>`)}
      </ul>
      ${obstacles.map((text) => html`<p class="error">${text}</p>`)}
    `,
    verb: force ? "Rerun anyway" : "Rerun",
    isDangerous: force,
    perform: sending("rerun", { ...selection, force }),
  });
}

export const relabel = (selection, what, labels = []) =>
  ask({
    title: `Relabel ${what}`,
    body: html`
      <label>
        Labels <input name="new_labels" value=${labels.join(", ")} autocomplete="off" />
      </label>
      <p class="muted">
        Separate them with commas. Left empty, the work goes to runners without labels.
      </p>
    `,
    verb: "Relabel",
    perform: sending("relabel", selection),
  });

export const prioritize = (selection, what, priority = 0) =>
  ask({
    title: `Change the priority of ${what}`,
    body: html`
      <label>
        Priority
        <input name="priority" type="number" min="0" max="2147483647" value=${priority} required />
      </label>
      <p class="muted">Among ready jobs, a higher one starts first.</p>
    `,
    verb: "Set priority",
    perform: sending("prioritize", selection),
  });

export const drain = (runner) =>
  ask({
    title: `Drain runner ${runner.id} on ${runner.host}?`,
    body: html`<p>It takes no more jobs, and exits when its own have ended. There is no undo.</p>`,
    verb: "Drain",
    isDangerous: true,
    perform: sending("drain", { id: runner.id }),
  });
