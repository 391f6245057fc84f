// Who is signed in, and what they may do. All tabs share one token.
// A token that was only offered stays in its own tab until the server has accepted it.

let user = null;
let problem = "";

const offered = () => sessionStorage.getItem("offered");
const kept = () => localStorage.getItem("token");

export const token = () => offered() ?? kept() ?? "";
export const signedIn = () => user;
export const whySignedOut = () => problem;

// The server checks these too. They only hide what it would refuse.
export const isAdmin = () => user?.role === "admin";
export const mayChange = (workflow) =>
  isAdmin() || (user?.role === "member" && user.name === workflow.user);

export function offer(text, ifRefused) {
  sessionStorage.setItem("offered", text.replace(/[^!-~]/g, ""));
  problem = ifRefused;
}

// The link's token is in the fragment, which is never sent. It leaves the address bar at once.
export function adoptLink() {
  const [, text] = location.hash.match(/^#token=(.+)/) ?? [];
  if (!text) return;
  offer(text, "That link is out of date.");
  history.replaceState(null, "", "#/");
}

// These two take the token that a request was sent with, since another may have come meanwhile.
export function accepted(sent, identity) {
  if (sent !== token()) return;
  if (offered() !== null) localStorage.setItem("token", sent);
  sessionStorage.removeItem("offered");
  user = identity;
  problem = "";
}

// Returns whether there is another token to try.
export function refused(sent) {
  if (sent !== token()) return true;
  user = null;
  if (offered() === null) {
    if (sent) problem ||= "The server no longer accepts the token that you signed in with.";
    return false;
  }
  sessionStorage.removeItem("offered");
  return Boolean(kept());
}

export function signOut() {
  localStorage.removeItem("token");
  sessionStorage.removeItem("offered");
  [user, problem] = [null, ""];
}

// Calls `listener` when another tab has signed in or out.
export function watchOtherTabs(listener) {
  addEventListener("storage", ({ key, newValue }) => {
    if (key !== "token") return;
    [user, problem] = [null, newValue ? "" : "You signed out in another tab."];
    listener();
  });
}
