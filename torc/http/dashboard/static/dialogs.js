// Questions and notices. A native dialog keeps the focus inside, and gives it back afterwards.

import { sentence } from "./format.js";
import { html, nothing, render } from "./vendor/lit-html.js";

const TOAST_MS = 5000;
let toastTimer;

export function toast(text) {
  const element = document.querySelector("#toast");
  element.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (element.textContent = ""), TOAST_MS);
}

// `perform` gets the form's values. If it throws, the dialog stays open and shows why.
export function ask({ title, body, verb, isDangerous = false, perform }) {
  const dialog = document.body.appendChild(document.createElement("dialog"));
  const tone = isDangerous ? "danger" : "primary";
  const draw = (state) => render(content(state), dialog);

  async function submit(event) {
    event.preventDefault();
    draw({ isBusy: true });
    try {
      await perform(Object.fromEntries(new FormData(event.target)));
      dialog.close();
    } catch (error) {
      draw({ error: sentence(error.message) });
    }
  }

  const content = ({ isBusy, error }) => html`
    <form @submit=${submit}>
      <h2>${title}</h2>
      ${body} ${error ? html`<p class="error" role="alert">${error}</p>` : nothing}
      <footer>
        <button type="button" @click=${() => dialog.close()}>${verb ? "Back" : "Close"}</button>
        ${verb && html`<button class=${tone} ?disabled=${isBusy}>${verb}</button>`}
      </footer>
    </form>
  `;

  dialog.ariaLabel = title;
  dialog.addEventListener("close", () => dialog.remove());
  draw({});
  dialog.showModal();
  dialog.querySelector("input")?.select();
}
