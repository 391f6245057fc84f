// Carries out what the buttons change. Each change asks first, and says what it will do.
// `jobs` is what the page showed: {workflow, what, fields, filter?, count?, names?}. Its `fields`
// name those very jobs to the server, whatever has become of them since.

import { refresh } from "./address.js";
import { change, preview } from "./api.js";
import { ask, toast } from "./dialogs.js";
import { counted, number } from "./format.js";
import { signedIn } from "./session.js";
import { html, nothing } from "./vendor/lit-html.js";

const sending = (name, fields) => async (values, signal) => {
  toast((await change(name, { ...fields, ...values }, signal)).message);
  refresh();
};

function askAbout({ name, user }, question) {
  const isAnothers = user && user !== signedIn().name;
  return ask({ ...question, note: isAnothers && `The workflow ${name} belongs to ${user}.` });
}

function listed({ count, names }) {
  const more = count > names.length ? ` and ${number(count - names.length)} more` : "";
  return html`<p class="muted">${names.join(", ")}${more}</p>`;
}

const scope = ({ filter }, which) =>
  filter ? html`<div><p>${filter}</p>${listed(which)}</div>` : nothing;

const checkbox = (name, text, isRequired = false) => html`
  <label class="check">
    <input type="checkbox" name=${name} value="true" ?required=${isRequired} /> ${text}
  </label>
`;

export const start = (workflow) =>
  askAbout(workflow, {
    title: `Start ${workflow.name}?`,
    body: html`<p>Its jobs become ready, and any matching runner may take them.</p>`,
    verb: "Start",
    perform: sending("start", { id: workflow.id }),
  });

export const cancel = (workflow) =>
  askAbout(workflow, {
    title: `Cancel ${workflow.name}?`,
    body: html`<p>Its running jobs are stopped, and its waiting jobs and allocations canceled.</p>`,
    verb: "Cancel workflow",
    isDangerous: true,
    perform: sending("cancel", { id: workflow.id }),
  });

export const cancelJobs = (jobs) =>
  askAbout(jobs.workflow, {
    title: `Cancel ${jobs.what}?`,
    isDangerous: true,
    perform: sending("cancel-jobs", jobs.fields),
    async prepare() {
      const { chosen, dependents, ended } = await preview("cancel-jobs", jobs.fields);
      const also = `This also cancels ${counted(dependents.count, "dependent job")}:`;
      return {
        verb: `Cancel ${jobs.filter ? counted(chosen.count, "job") : "job"}`,
        body: html`
          ${scope(jobs, chosen)}
          ${ended ? html`<p>Left alone: ${counted(ended, "job")} that ended already.</p>` : nothing}
          ${
            dependents.count
              ? html`<div><p>${also}</p>${listed(dependents)}</div>`
              : html`<p>No other job is canceled.</p>`
          }
          <p>A running job is stopped. A rerun leaves these jobs out, unless you ask for them.</p>
        `,
      };
    },
  });

export const rerun = ({ workflow, what, fields }) =>
  askAbout(workflow, { title: `Rerun ${what}?`, prepare: () => rerunQuestion(fields) });

async function rerunQuestion(fields) {
  const plan = await preview("rerun", fields);
  const canceled = fields.job ? 0 : plan.left_canceled;
  const summary = plan.jobs
    ? `${counted(plan.jobs, "job")} will run again. Earlier attempts and their logs stay.`
    : "Nothing would run again.";
  if (!plan.jobs && !canceled) return { body: html`<p>${summary}</p>` };
  // As on the command line, these stop a rerun unless it is forced.
  const obstacles = [
    plan.running &&
      `The workflow has ${counted(plan.running, "running job")}. Those that run again are stopped.`,
    plan.missing_inputs.length && `Inputs not found from here: ${plan.missing_inputs.join(", ")}`,
  ].filter(Boolean);
  const force = obstacles.length > 0;
  const offer = `Also run the ${counted(canceled, "job")} canceled on purpose, and any dependents`;
  const item = ([reason, jobs]) => html`<li>${counted(jobs, "job")}: ${reason}</li>`;
  return {
    body: html`
      <p>${summary}</p>
      ${plan.jobs ? html`<ul>${plan.reasons.map(item)}</ul>` : nothing}
      ${plan.is_started ? nothing : html`<p>This starts the whole workflow.</p>`}
      ${canceled ? checkbox("include_canceled", offer, !plan.jobs) : nothing}
      ${plan.is_shared ? nothing : checkbox("share", "Let daemons without labels take its jobs")}
      ${obstacles.map((text) => html`<p class="error">${text}</p>`)}
    `,
    verb: force ? "Rerun anyway" : "Rerun",
    isDangerous: force,
    perform: sending("rerun", { ...fields, force, run_id: plan.run_id }),
  };
}

export const relabel = (jobs, labels = []) =>
  askAbout(jobs.workflow, {
    title: `Relabel ${jobs.what}`,
    body: html`
      ${scope(jobs, jobs)}
      <label>
        Labels <input name="new_labels" value=${labels.join(", ")} autocomplete="off" />
      </label>
      <p class="muted">
        Separate them with commas. Left empty, the work goes to runners without labels.
      </p>
    `,
    verb: "Relabel",
    perform: sending("relabel", jobs.fields),
  });

export const prioritize = (jobs, priority = 0) =>
  askAbout(jobs.workflow, {
    title: `Change the priority of ${jobs.what}`,
    body: html`
      ${scope(jobs, jobs)}
      <label>
        Priority
        <input name="priority" type="number" min="0" max="2147483647" value=${priority} required />
      </label>
      <p class="muted">Among ready jobs, a higher one starts first.</p>
    `,
    verb: "Set priority",
    perform: sending("prioritize", jobs.fields),
  });

export const drain = (runner) =>
  ask({
    title: `Drain runner ${runner.id} on ${runner.host}?`,
    body: html`<p>It takes no more jobs, and exits when its own have ended. There is no undo.</p>`,
    verb: "Drain",
    isDangerous: true,
    perform: sending("drain", { id: runner.id }),
  });
