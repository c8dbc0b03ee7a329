// Times and marks in words. Times are in seconds, as in the store and its tables, and a mark's are never rounded.
const KIND_WORDS = { rejected: "Rejected", swapped: "Swapped", event: "Event", "no event": "Deleted event" };

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share) => `${Math.floor(share * 100 + 1e-6)}%`;
const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;

// Down, not to the nearest: a mark that starts at a frame must hold that frame.
const inMilliseconds = (time) => Math.floor(time * 1000 + 1e-6) / 1000;
const onFrame = (time) => inMilliseconds(Math.round(time * STUDY.fps) / STUDY.fps);
const inWholeMilliseconds = ({ spouse, start, end }) => ({
  spouse,
  start: inMilliseconds(start),
  end: inMilliseconds(end),
});

// "75.5", "75,5 s" or "1:15.5". Gives null for a blank, and NaN for anything else.
function parseTime(text) {
  if (!text.trim()) return null;
  const match = /^(?:(\d+):)?(\d+\.?\d*|\.\d+)\s*s?$/.exec(text.trim().replace(",", "."));
  if (!match) return NaN;
  return match[1] ? inMilliseconds(60 * match[1] + Number(match[2])) : Number(match[2]);
}

function whenOf(stretch) {
  if (isWhole(stretch)) return "whole session";
  return stretch.end === null ? `${stretch.start} s to the end` : `${stretch.start} to ${stretch.end} s`;
}

const whoOf = ({ spouse, other }) => (other ? `${spouse} and ${other}` : spouse || "everyone");
const placeOf = (mark) => `${whoOf(mark)}, ${whenOf(mark)}`;

function describe(mark) {
  if (mark.kind === "reviewed") return "reviewed";
  if (mark.kind === "name") return `named “${mark.label}”`;
  return `${KIND_WORDS[mark.kind].toLowerCase()}${mark.label ? ` “${mark.label}”` : ""}: ${placeOf(mark)}`;
}

function describeEvent(event) {
  const origin = event.source === "coded" ? "coded" : "detected";
  return `“${event.label}”: ${placeOf(event)} (${event.source ? `${origin}, ` : ""}${event.state})`;
}

const THIS_YEAR = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  hourCycle: "h23",
});
const OTHER_YEARS = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });

function authorOf({ by, at }) {
  const date = new Date(at);
  if (Number.isNaN(date.getTime())) return by || "not from a review";
  return `${by || "unnamed"}, ${(date.getFullYear() === new Date().getFullYear() ? THIS_YEAR : OTHER_YEARS).format(date)}`;
}

function stateOf(mark) {
  const batch = ledger.batchOf(mark);
  return batch ? saving.stateOf(batch) : saving.stored;
}
