// Places a graph in columns from left to right, with few crossings.

export const BOX = { width: 208, height: 84 };
const COLUMN = BOX.width + 64;
const ROW_GAP = 18;
const MARGIN = 24;
const SWEEPS = 4;
const MOST_BENDS = 3000;

// Each node goes one column past all that it needs. Collapsed nodes can need each other.
function columnsOf(count, edges) {
  const needs = Array.from({ length: count }, () => []);
  for (const [from, to] of edges) needs[to].push(from);
  const columns = [];
  const visit = (node) => {
    if (columns[node] === undefined) {
      columns[node] = -1;
      columns[node] = Math.max(-1, ...needs[node].map(visit)) + 1;
    }
    return columns[node];
  };
  for (let node = count - 1; node >= 0; node--) visit(node);
  return columns;
}

const slot = (column, height) => ({ column, height, before: [], after: [] });

// An edge has a slot of its own in each column that it crosses, so it runs behind no node.
function thread(from, to, hasBends) {
  const path = [from];
  for (let at = from.column + 1; hasBends && at < to.column; at++) path.push(slot(at, 0));
  path.push(to);
  path.slice(1).forEach((next, at) => {
    next.before.push(path[at]);
    path[at].after.push(next);
  });
  return path;
}

// Stacks a column around y = 0, and returns its height.
function stack(slots) {
  const height = slots.reduce((sum, each) => sum + each.height + ROW_GAP, -ROW_GAP);
  let top = -height / 2;
  for (const each of slots) {
    each.y = top + each.height / 2;
    top += each.height + ROW_GAP;
  }
  return height;
}

function untangle(columns, side) {
  for (const slots of columns) {
    for (const each of slots) {
      const near = each[side];
      each.pull = near.length ? near.reduce((sum, { y }) => sum + y, 0) / near.length : each.y;
    }
    stack(slots.sort((a, b) => a.pull - b.pull));
  }
}

function curve(path) {
  const isBackward = path[0].column >= path.at(-1).column;
  const [leaves, enters] = isBackward ? [0, BOX.width] : [BOX.width, 0];
  const shift = isBackward ? BOX.height / 4 : 0;
  let text = `M${path[0].x + leaves},${path[0].y + shift}`;
  path.slice(1).forEach((next, at) => {
    const middle = (path[at].x + leaves + next.x + enters) / 2;
    const y = next.y + shift;
    text += `C${middle},${path[at].y + shift} ${middle},${y} ${next.x + enters},${y}`;
    if (!next.height) text += `h${BOX.width}`;
  });
  return text;
}

// `edges` are pairs of different nodes. Returns each node's top left, and an SVG path per edge.
export function layOut(count, edges) {
  const nodes = columnsOf(count, edges).map((column) => slot(column, BOX.height));
  const bends = edges.reduce((sum, [a, b]) => sum + Math.abs(nodes[b].column - nodes[a].column), 0);
  const paths = edges.map(([from, to]) => thread(nodes[from], nodes[to], bends <= MOST_BENDS));
  const slots = new Set([...nodes, ...paths.flat()]);
  const columns = [];
  for (const each of slots) (columns[each.column] ??= []).push(each);

  const height = Math.max(...columns.map(stack));
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    untangle([...columns].reverse(), "after");
    untangle(columns, "before");
  }
  for (const each of slots) {
    each.x = MARGIN + each.column * COLUMN;
    each.y += MARGIN + height / 2;
  }
  return {
    width: 2 * MARGIN + (columns.length - 1) * COLUMN + BOX.width,
    height: 2 * MARGIN + height,
    places: nodes.map(({ x, y }) => ({ x, y: y - BOX.height / 2 })),
    curves: paths.map(curve),
  };
}
