// Shortcuts. All that they do can also be done with Tab and Enter.

import { go } from "./address.js";
import { ask } from "./dialogs.js";
import { html } from "./vendor/lit-html.js";

const PLACES = { w: "#/", l: "#/routing", r: "#/runners" };
const HELP = [
  ["g w", "Workflows"],
  ["g l", "Routing by label"],
  ["g r", "Runners"],
  ["1 2 3 4 5 6", "A workflow's tabs"],
  ["j k", "Next and previous row"],
  ["[ ]", "Previous and next page"],
  ["+ - , .", "Zoom and move the timeline"],
  ["/", "Search"],
  ["t", "Light or dark theme"],
];

const switchTheme = () => dispatchEvent(new Event("switch-theme"));

function showHelp() {
  const rows = HELP.map(
    ([keys, text]) => html`
      <dt>${keys.split(" ").map((key) => html`<kbd>${key}</kbd>`)}</dt>
      <dd>${text}</dd>
    `,
  );
  ask({ title: "Keyboard shortcuts", body: html`<dl class="facts">${rows}</dl>` });
}

function moveRow(by) {
  const rows = [...document.querySelectorAll("main [data-row]")];
  const at = rows.indexOf(document.activeElement);
  rows[at < 0 ? 0 : at + by]?.focus();
}

const COMMANDS = {
  j: () => moveRow(1),
  k: () => moveRow(-1),
  t: switchTheme,
  "?": showHelp,
  "/": () => document.querySelector("input[type=search]")?.focus(),
};

export function listenToKeys() {
  let previous;
  document.querySelector("#theme").addEventListener("click", switchTheme);
  document.querySelector("#help").addEventListener("click", showHelp);
  addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (key === "Escape" && target.type === "search") {
      event.preventDefault();
      target.blur();
    }
    const isModified = event.ctrlKey || event.metaKey || event.altKey;
    if (isModified || target.matches("input") || document.querySelector("dialog")) return;
    const place = previous === "g" && PLACES[key];
    const control = document.querySelector(`[data-key="${CSS.escape(key)}"]`);
    previous = key;
    if (place) go(place);
    else if (control) control.click();
    else if (COMMANDS[key]) COMMANDS[key]();
    else return;
    event.preventDefault();
  });
}
