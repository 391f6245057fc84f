// Numbers and times as people read them.

const FIGURE = { maximumFractionDigits: 20 };

export const number = (value) => value.toLocaleString("en-US");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const words = (key) => key.replaceAll("_", " ");
export const percent = (share) => `${100 * share}%`;

export function sentence(text) {
  return text.charAt(0).toUpperCase() + text.slice(1) + (/[.?]$/.test(text) ? "" : ".");
}

export function duration(seconds) {
  if (seconds == null) return "";
  if (seconds > 0 && seconds < 0.9995) return `${Math.round(seconds * 1000)}ms`;
  if (seconds < 10) return `${+Math.max(seconds, 0).toFixed(1)}s`;
  const whole = Math.round(seconds);
  const amounts = [whole / 86400, (whole / 3600) % 24, (whole / 60) % 60, whole % 60];
  const parts = amounts.map((amount, at) => [Math.floor(amount), "dhms"[at]]);
  const first = parts.findIndex(([amount]) => amount);
  const largest = parts.slice(first, first + 2).filter(([amount]) => amount);
  return largest.map((part) => part.join("")).join(" ");
}

export const roughly = (seconds) => (seconds < 1 ? "0s" : duration(Math.round(seconds)));
export const ago = (seconds) => (seconds < 2 ? "just now" : `${roughly(seconds)} ago`);

export function bytes(size) {
  if (size == null) return "";
  const power = Math.min(Math.floor(Math.log2(Math.max(size, 1)) / 10), 4);
  const amount = size / 1024 ** power;
  return `${+amount.toFixed(amount < 100 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

// Four digits at most, as in 0.001235, 1,235 or 1.235e+9.
export function figure(value) {
  const size = Math.abs(value);
  const rounded = +value.toPrecision(4);
  if (size && (size < 1e-4 || size >= 1e7)) return rounded.toExponential();
  return (size < 1000 ? rounded : Math.round(value)).toLocaleString("en-US", FIGURE);
}

export const mebibytes = (size) => bytes(size * 1024 ** 2);

const TIME = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const DATE = { month: "short", day: "numeric" };
const spell = (time, options) => new Date(time * 1000).toLocaleString("en-US", options);

export const moment = (time) => spell(time, { ...DATE, ...TIME, second: "2-digit" });

// As exact as it must be to tell apart times that are `step` seconds from each other.
export function clock(time, step) {
  if (step >= 3 * 3600) return spell(time, { ...DATE, ...TIME });
  if (step >= 60) return spell(time, TIME);
  const fraction = step < 1 ? { fractionalSecondDigits: step < 0.01 ? 3 : step < 0.1 ? 2 : 1 } : {};
  return spell(time, { ...TIME, second: "2-digit", ...fraction });
}
