// What a mark is, and what a change does to a session's marks. The store follows the same rules.
const BLANK_MARK = {
  kind: "",
  session: "",
  spouse: "",
  start: 0,
  end: null,
  reason: "",
  other: "",
  label: "",
  type: "",
  by: "",
  at: "",
};

const markOf = (fields) =>
  Object.fromEntries(Object.entries(BLANK_MARK).map(([name, blank]) => [name, fields[name] ?? blank]));
const put = (mark) => ({ ...markOf(mark), lifted: false });
const lift = (mark) => ({ ...markOf(mark), lifted: true });

const endOf = (stretch) => stretch.end ?? Infinity;
const isWhole = (stretch) => stretch.start === 0 && stretch.end === null;
const isVerdict = (mark) => mark.kind === "event" || mark.kind === "no event";
const isSwap = (mark) => mark.kind === "swapped";
const overlap = (a, b) => a.start < endOf(b) && b.start < endOf(a);
const byTime = (a, b) => a.start - b.start || Math.sign(endOf(a) - endOf(b)) || 0;
const concerns = (mark, spouse) => mark.spouse === "" || mark.spouse === spouse || mark.other === spouse;

// A mark has no id: it is known by what it says about whom and when. Marks never change, so keys are kept.
const KEYS = new WeakMap();

function keyOf(mark) {
  if (!KEYS.has(mark)) KEYS.set(mark, newKey(mark));
  return KEYS.get(mark);
}

function newKey(mark) {
  const { kind, session, spouse, start, end, other, type, label, by } = markOf(mark);
  const detail = isVerdict(mark) ? label : kind === "reviewed" ? by : "";
  return JSON.stringify([kind, session, spouse, start, end, other, type, detail]);
}

// Under a swap, the name of the face that would be `spouse` without it, and the other way round.
function exchanged(spouse, swap) {
  if (spouse === swap.spouse) return swap.other;
  return spouse === swap.other ? swap.spouse : spouse;
}

// A person's stretch in pieces, of which the one inside the swap has gone to the other person.
function carried(stretch, swap) {
  const spouse = exchanged(stretch.spouse, swap);
  if (spouse === stretch.spouse || (isWhole(stretch) && !isWhole(swap))) return [stretch];
  const inside = stretch.start >= swap.start && stretch.start < endOf(swap);
  if (!inside && !overlap(stretch, swap)) return [stretch];
  const before = inside ? [] : [{ ...stretch, end: swap.start }];
  const after = endOf(stretch) > endOf(swap) ? [{ ...stretch, start: swap.end }] : [];
  const shared = { start: Math.max(stretch.start, swap.start), end: after.length ? swap.end : stretch.end };
  return [...before, { ...stretch, ...shared, spouse }, ...after];
}

const carriedByAll = (stretches, swaps) =>
  swaps.reduce((pieces, swap) => pieces.flatMap((piece) => carried(piece, swap)), stretches);

function applied(marks, change) {
  const key = keyOf(change);
  const others = marks.filter((mark) => keyOf(mark) !== key);
  const wasInForce = others.length < marks.length;
  const next = change.lifted ? others : [...others, markOf(change)];
  if (!isSwap(change) || wasInForce !== change.lifted) return next;
  const pieces = next.flatMap((mark) => (isOnFace(mark) ? carried(mark, change) : [mark]));
  const moved = change.lifted ? [change.start, change.end].reduce(rejoined, pieces) : pieces;
  return [...new Map(moved.map((mark) => [keyOf(mark), mark])).values()];
}

// The coded events of each session that has been loaded. A coder named the role, so verdicts on them stay with it.
const CODED = new Map();

function isOnFace(mark) {
  if (!isVerdict(mark)) return mark.kind === "rejected" && mark.spouse !== "";
  const isMeant = (event) =>
    event.spouse === mark.spouse &&
    event.label === mark.label &&
    (event.start === mark.start || overlap(event, mark));
  return mark.spouse !== "" && !CODED.get(mark.session)?.some(isMeant);
}

// Two marks that differ only in lying on either side of a lifted swap's edge are one.
function rejoined(marks, edge) {
  const timeless = (mark) => JSON.stringify({ ...mark, start: 0, end: 0 });
  let joined = marks;
  for (const first of marks.filter((mark) => mark.start < edge && mark.end === edge && isOnFace(mark))) {
    const second = joined.find((mark) => mark.start === edge && timeless(mark) === timeless(first));
    if (second)
      joined = [...joined.filter((mark) => mark !== first && mark !== second), { ...first, end: second.end }];
  }
  return joined;
}

const replayed = (marks, changes) => changes.reduce(applied, marks);

// The changes, less those that lift what is not in force by then.
function effective(marks, changes) {
  const isInForce = (change, n) =>
    replayed(marks, changes.slice(0, n)).some((mark) => keyOf(mark) === keyOf(change));
  return changes.filter((change, n) => !change.lifted || isInForce(change, n));
}

// The changes that take `changes` back. Swaps go first, since they move the other marks.
function reversal(before, changes) {
  const unswap = changes
    .filter(isSwap)
    .reverse()
    .map((swap) => (swap.lifted ? put(swap) : lift(swap)));
  const after = replayed(before, [...changes, ...unswap]);
  const content = (mark) => JSON.stringify([keyOf(mark), mark.reason, mark.label]);
  const without = (marks, others) => {
    const known = new Set(others.map(content));
    return marks.filter((mark) => !known.has(content(mark)));
  };
  return [...unswap, ...without(after, before).map(lift), ...without(before, after).map(put)];
}
