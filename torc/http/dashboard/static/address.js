// Reads and writes the address, such as #/workflows/1/jobs?status=failed, which decides the view.

export function here() {
  const [path, query] = location.hash.slice(1).split("?");
  return { path: path || "/", query: Object.fromEntries(new URLSearchParams(query)) };
}

export function link(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null);
  return given.length ? `#${path}?${new URLSearchParams(given)}` : `#${path}`;
}

// This view with other filters, from its first page.
export function varied(changes) {
  const { path, query } = here();
  return link(path, { ...query, page: null, ...changes });
}

export const go = (address) => location.assign(address);
export const refresh = () => dispatchEvent(new Event("refresh"));
