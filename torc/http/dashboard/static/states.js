// What stands in place of a view, or above it.

import { refresh } from "./address.js";
import { isOutage, whoIsDown } from "./api.js";
import { sentence } from "./format.js";
import { empty, prose } from "./parts.js";
import { offer, whySignedOut } from "./session.js";
import { html, nothing } from "./vendor/lit-html.js";

export const loading = () => html`
  <div class="skeleton" role="status" aria-label="Loading"><i></i><i></i><i></i></div>
`;

export const notFound = (text) => html`
  <section class="card">
    ${empty("Not found", html`${prose(text)} <a href="#/">Show all workflows</a>`)}
  </section>
`;

export const outageBanner = (headline) => html`
  <b>${headline}.</b> The figures below are old. This page keeps trying.
`;

export function account(user, signOut) {
  if (!user) return nothing;
  return html`
    <span class="muted">${user.name}${user.role === "viewer" ? " (viewer)" : ""}</span>
    <button @click=${signOut}>Sign out</button>
  `;
}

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
    offer(event.target.token.value, "That is not the token.");
    refresh();
  };
  return html`
    <form class="card sign-in" @submit=${submit}>
      <h1>Sign in</h1>
      <p class="muted">
        Open the link that <code>torc dashboard</code> printed, or enter its token. For
        <code>torc serve</code>, enter the token that <code>torc users add</code> gave you.
      </p>
      <label>Token <input name="token" type="password" required autofocus /></label>
      ${whySignedOut() ? html`<p class="error" role="alert">${whySignedOut()}</p>` : nothing}
      <button class="primary">Sign in</button>
    </form>
  `;
}
