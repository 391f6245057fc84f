// The search box, and the other fields that stand for a part of the address.

import { here, refresh, varied } from "./address.js";
import { html } from "./vendor/lit-html.js";

const TYPING_MS = 200;
let typing;

// Typing adds no step to the history, and causes no `hashchange`.
function search({ target }) {
  clearTimeout(typing);
  typing = setTimeout(() => {
    history.replaceState(null, "", varied({ search: target.value || null }));
    refresh();
  }, TYPING_MS);
}

export const searchBox = (label, text = "") => html`
  <input
    type="search"
    data-filter="search"
    aria-label=${label}
    placeholder=${label}
    value=${text}
    @input=${search}
  />
`;

// A field that the user has touched no longer follows its template, so it is set here.
export function matchFiltersToAddress() {
  clearTimeout(typing);
  for (const field of document.querySelectorAll("[data-filter]")) {
    field.value = here().query[field.dataset.filter] ?? "";
  }
}
