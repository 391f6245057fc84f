// What stands in place of a view.

import { refresh } from "./address.js";
import { signIn } from "./api.js";
import { sentence } from "./format.js";
import { empty, prose } from "./parts.js";
import { html } from "./vendor/lit-html.js";

export const isOutage = (error) => [0, 502, 503, 504].includes(error.status);

const whoIsDown = (error) =>
  error.status === 503 ? "The broker is not answering" : "The dashboard is not answering";

export const loading = () => html`
  <div class="skeleton" role="status" aria-label="Loading"><i></i><i></i><i></i></div>
`;

export const notFound = (text) => html`
  <section class="card">
    ${empty("Not found", html`${prose(text)} <a href="#/">Show all workflows</a>`)}
  </section>
`;

export const outageBanner = (error) => html`
  <b>${whoIsDown(error)}.</b> The figures below are old. This page keeps trying.
`;

export function failed(error) {
  if (error.status === 401) return tokenForm();
  if (error.status === 404) return notFound(sentence(error.message));
  const text = prose(sentence(error.message));
  const content = isOutage(error)
    ? empty(whoIsDown(error), html`${text}<br />This page keeps trying.`)
    : empty("This cannot be shown", text);
  return html`<section class="card trouble" role="alert">${content}</section>`;
}

function tokenForm() {
  const submit = (event) => {
    event.preventDefault();
    signIn(event.target.token.value);
    event.target.classList.add("tried");
    refresh();
  };
  return html`
    <form class="card sign-in" @submit=${submit}>
      <h1>Sign in</h1>
      <p class="muted">
        Open the link that <code>torc dashboard</code> printed, or enter its token.
      </p>
      <label>Token <input name="token" type="password" required autofocus /></label>
      <p class="error" role="alert">That is not the token.</p>
      <button class="primary">Sign in</button>
    </form>
  `;
}
