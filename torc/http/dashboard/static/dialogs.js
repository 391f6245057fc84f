// Questions and notices. A native dialog keeps the focus inside, and gives it back afterwards.

import { sentence } from "./format.js";
import { prose } from "./parts.js";
import { html, nothing, render } from "./vendor/lit-html.js";

const TOAST_MS = 5000;
const TOAST_MS_PER_LETTER = 60;
let toastTimer;

export function toast(text) {
  const element = document.querySelector("#toast");
  element.textContent = text;
  clearTimeout(toastTimer);
  const shownFor = Math.max(TOAST_MS, TOAST_MS_PER_LETTER * text.length);
  toastTimer = setTimeout(() => (element.textContent = ""), shownFor);
}

export const closeDialog = () => document.querySelector("dialog")?.close();

// The second click of a double click was meant for whatever was there before the dialog.
function ignoreSecondClick(event) {
  if (event.detail < 2 || !event.target.closest("button")) return;
  event.preventDefault();
  event.stopPropagation();
}

// Asks one question at a time: {title, body, note, verb, isDangerous, perform, prepare}.
// `prepare` fetches the rest of the question while the dialog is already open. `perform` gets the
// form's values, and a signal that is aborted when the dialog closes. If either throws, the dialog
// stays open and shows why.
export async function ask(question) {
  if (document.querySelector("dialog[open]")) return;
  const dialog = document.body.appendChild(document.createElement("dialog"));
  const closing = new AbortController();
  const draw = (state = {}) => render(content(question, state), dialog);

  async function attempt(work) {
    draw({ isBusy: true });
    try {
      await work();
      draw();
    } catch (error) {
      if (dialog.open) draw({ error: sentence(error.message) });
      else if (error !== closing.signal.reason) toast(sentence(error.message));
    }
  }

  function submit(event) {
    event.preventDefault();
    const values = Object.fromEntries(new FormData(event.target));
    attempt(() => question.perform(values, closing.signal).then(() => dialog.close()));
  }

  const content = ({ title, body, note, verb, isDangerous }, { isBusy, error }) => html`
    <form @submit=${submit} aria-busy=${Boolean(isBusy)}>
      <h2>${title}</h2>
      ${body ?? (isBusy ? html`<p class="muted">Checking…</p>` : nothing)}
      ${note ? html`<p class="warning">${note}</p>` : nothing}
      ${error ? html`<p class="error" role="alert">${prose(error)}</p>` : nothing}
      <footer>
        <button type="button" @click=${() => dialog.close()}>${verb ? "Back" : "Close"}</button>
        ${
          verb &&
          html`<button class=${isDangerous ? "danger" : "primary"} ?disabled=${isBusy}>
            ${verb}
          </button>`
        }
      </footer>
    </form>
  `;

  dialog.ariaLabel = question.title;
  dialog.addEventListener("click", ignoreSecondClick, { capture: true });
  dialog.addEventListener("close", () => {
    closing.abort();
    dialog.remove();
  });
  draw();
  dialog.showModal();
  dialog.querySelector("input")?.select();
  if (question.prepare) await attempt(async () => Object.assign(question, await question.prepare()));
}
