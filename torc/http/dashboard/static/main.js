// Finds the view for the address, and keeps it up to date.
// A view is {section, load(address, earlier data), draw(data, address), title(data), drawn?()}.

import { here } from "./address.js";
import { Failure, isOutage, spent, watchHeartbeat, whoIsDown } from "./api.js";
import { closeDialog } from "./dialogs.js";
import { listenToKeys } from "./keys.js";
import { matchFiltersToAddress } from "./search.js";
import * as session from "./session.js";
import { account, failed, loading, notFound, outageBanner } from "./states.js";
import { nothing, render } from "./vendor/lit-html.js";
import job from "./views/job.js";
import routing from "./views/routing.js";
import runners from "./views/runners.js";
import workflow from "./views/workflow.js";
import workflows from "./views/workflows.js";

const ROUTES = [
  [/^\/$/, workflows],
  [/^\/routing$/, routing],
  [/^\/runners$/, runners],
  [/^\/workflows\/(?<id>\d+)(\/(?<tab>jobs|graph|timeline|runners|results|failures))?$/, workflow],
  [/^\/jobs\/(?<id>\d+)$/, job],
];
const PERIOD_MS = 1000;
const REST_PER_WAIT = 8; // A slow view asks less often, and leaves the broker to the runners.
const REST_PER_CPU = 50; // A costly one keeps to 2% of a core, which runners may share.
const LONGEST_REST_MS = 10000;
const OVERDUE_MS = 8000;

const main = document.querySelector("main");
let turn = 0;
let timer;
let askedAt = null;
let shown = null;

async function update() {
  const own = ++turn;
  const [began, spentBefore] = [performance.now(), spent.ms];
  const address = here();
  const [pattern, view] = ROUTES.find(([each]) => each.test(address.path)) ?? [];
  const earlier = shown?.hash === location.hash ? shown.data : undefined;
  clearTimeout(timer);
  document.body.ariaBusy = String(!earlier);
  if (!view) return present(notFound("There is no such page."));

  Object.assign(address, address.path.match(pattern).groups);
  markSection(view.section);
  askedAt = began;
  try {
    const data = await view.load(address, earlier).finally(() => own === turn && (askedAt = null));
    if (own !== turn) return;
    show(view, data, address, !earlier);
  } catch (error) {
    if (own !== turn) return;
    if (!(error instanceof Failure)) console.error(error);
    if (earlier && isOutage(error)) present(undefined, whoIsDown(error));
    else present(failed(error), isOutage(error) && whoIsDown(error));
    if (error.status === 401) return closeDialog();
    if (isOutage(error)) return updateAfter(PERIOD_MS);
  }
  const rest = Math.max(
    PERIOD_MS,
    REST_PER_WAIT * (performance.now() - began),
    REST_PER_CPU * (spent.ms - spentBefore),
  );
  updateAfter(Math.min(rest, LONGEST_REST_MS));
}

function updateAfter(ms) {
  timer = setTimeout(() => document.hidden || update(), ms);
}

function show(view, data, address, isNew) {
  const isOtherPage = shown && shown.path !== address.path;
  present(view.draw(data, address));
  shown = { hash: location.hash, path: address.path, data };
  document.title = `${view.title(data)} · torc`;
  document.querySelector("#heartbeat").textContent = data.namespace;
  view.drawn?.(isNew);
  if (isOtherPage && !main.contains(document.activeElement)) main.focus({ preventScroll: true });
  if (isOtherPage) scrollTo(0, 0);
}

// Without `content` the last that was known stays, under a banner.
function present(content, outage) {
  if (content) {
    shown = null;
    render(content, main);
  }
  render(outage && !content ? outageBanner(outage) : nothing, document.querySelector("#outage"));
  document.body.classList.toggle("down", Boolean(outage));
  document.body.ariaBusy = "false";
  render(account(session.signedIn(), signOut), document.querySelector("#account"));
}

// The server may answer its heartbeat, and still not this view.
function noteOverdue() {
  const isOverdue = shown && askedAt !== null && performance.now() - askedAt > OVERDUE_MS;
  if (isOverdue && !document.body.matches(".down")) present(undefined, "This view is overdue");
}

function markSection(section) {
  for (const item of document.querySelectorAll("[data-section]")) {
    item.ariaCurrent = item.dataset.section === section ? "page" : null;
  }
}

function arrive() {
  session.adoptLink();
  closeDialog();
  matchFiltersToAddress();
  update();
}

// What the last user saw goes at once, even if the server does not answer.
function changeUser() {
  closeDialog();
  present(loading());
  update();
}

function signOut() {
  session.signOut();
  changeUser();
}

session.watchOtherTabs(changeUser);
watchHeartbeat((error) => shown && present(undefined, whoIsDown(error)));
setInterval(noteOverdue, PERIOD_MS / 2);
addEventListener("hashchange", arrive);
addEventListener("refresh", update);
document.addEventListener("visibilitychange", () => document.hidden || update());
document.querySelector("#skip").addEventListener("click", () => main.focus());
listenToKeys();
render(loading(), main);
arrive();
