// Rejecting, swapping, editing and taking back.
const NOT_A_TIME = "Give a time in seconds, such as 75.5, or as 1:15.5.";

function newMark(kind, fields) {
  const reason = $("reason").value.trim() || fields.reason;
  return markOf({ kind, session: review.scene.name, spouse: review.spouse, ...fields, reason });
}

function timesProblem({ start, end }) {
  if (Number.isNaN(start) || Number.isNaN(end)) return NOT_A_TIME;
  if (start >= review.scene.duration)
    return `The session ends at ${inMilliseconds(review.scene.duration)} s.`;
  return end !== null && end <= start ? "The end must come after the start." : "";
}

// Calls `use` with the selected stretch, or says how to select one.
function withStretch(use) {
  const { stretch } = review;
  if (!stretch) say("Select a stretch first: drag on a person's lane, or press I at its start.");
  else if (stretch.end === stretch.start) say("Move to the end of the stretch first.");
  else use(stretch);
}

// Put a mark, in the place of others if any are given, and take it in hand.
function place(mark, replaced = []) {
  review.selection = null;
  ledger.change([...replaced.map(lift), put(mark)]);
  review.pick(mark);
  say(sentence(describe(mark)));
}

function liftMark(mark) {
  ledger.change([lift(mark)]);
  say(`Lifted. No longer ${describe(mark)}.`);
}

function toggle(mark, make = place) {
  const inForce = ledger.find(mark);
  if (inForce) liftMark(inForce);
  else make(mark);
}

const rejection = (fields) => newMark("rejected", { reason: "rejected in review", ...fields });
const rejectStretch = () => withStretch((stretch) => place(rejection(stretch)));
const rejectSession = () => toggle(rejection({ spouse: "" }));

// Someone who is alone in a session needs no choosing.
const onePerson = () => (review.scene.spouses.length === 1 ? review.scene.spouses[0] : review.spouse);

function rejectPerson() {
  if (onePerson()) toggle(rejection({ spouse: onePerson() }));
  else say("Choose the person first.");
}

// The two people whom a swap would exchange, if that is clear.
function swapPair() {
  const { spouses } = review.scene;
  if (spouses.length === 2) return spouses.toSorted();
  return review.spouse && $("other").value ? [review.spouse, $("other").value].sort() : null;
}

function withSwap(stretch, use) {
  const pair = swapPair();
  if (pair) use(newMark("swapped", { ...stretch, spouse: pair[0], other: pair[1] }));
  else if (review.scene.spouses.length === 1) say("A swap takes two people.");
  else if (!review.spouse) say("Choose one of the two people first.");
  else say(`Choose whom ${review.spouse} is swapped with, in the menu beside “Swap”.`);
}

const swapStretch = () => withStretch((stretch) => withSwap(stretch, placeSwap));
const swapSession = () => withSwap({}, (swap) => toggle(swap, placeSwap));

// Nobody can be in two swaps at once. Overlapping swaps of the same two people become one.
function placeSwap(swap, replaced = []) {
  const sharesPerson = (other) => concerns(other, swap.spouse) || concerns(other, swap.other);
  const met = review.scene.swaps.filter(
    (other) => !replaced.includes(other) && overlap(other, swap) && sharesPerson(other),
  );
  const clash = met.find((other) => other.spouse !== swap.spouse || other.other !== swap.other);
  if (clash)
    return say(`Nobody can be in two swaps at once. Shorten or lift this one first: ${placeOf(clash)}.`);
  const joined = [swap, ...met];
  const start = Math.min(...joined.map((each) => each.start));
  const end = Math.max(...joined.map(endOf));
  const reason = [...new Set(joined.map((each) => each.reason).filter(Boolean))].join("; ");
  place({ ...swap, start, end: end === Infinity ? null : end, reason }, [...replaced, ...met]);
}

// Give a mark or an event other times, another reason or another label.
function edit(item, fields) {
  const edited = markOf({ ...item, ...fields });
  if (JSON.stringify(edited) === JSON.stringify(markOf(item))) return;
  const problem = (edited.start !== item.start || edited.end !== item.end) && timesProblem(edited);
  if (problem) say(problem);
  else if (item.kind === "event") replaceEvent(item, edited);
  else if (isSwap(item)) placeSwap(edited, [item]);
  else place(edited, [item]);
}

function removePicked() {
  const { picked } = review;
  if (!picked) say("Click a mark or an event first.");
  else if (picked.kind === "event") deleteEvent(picked);
  else liftMark(picked);
}

function toggleReviewed() {
  toggle(markOf({ kind: "reviewed", session: review.scene.name, by: reviewer() }), (mark) => {
    ledger.change([put(mark)]);
    say("Marked as reviewed.");
  });
}

function retrace(session, direction) {
  const changes = ledger.retrace(session, direction);
  if (!changes.length) return say(`There is nothing to ${direction} here.`);
  const shown = changes.find(isSwap) ?? changes.at(-1);
  const isBack = !changes.findLast((change) => keyOf(change) === keyOf(shown)).lifted;
  say(`${direction === "undo" ? "Undone" : "Redone"}. ${isBack ? "Now" : "No longer"} ${describe(shown)}.`);
}
