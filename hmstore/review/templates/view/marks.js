// The session's marks as a list, and the form that edits the mark or event in hand.
function renderMarks() {
  const { scene, picked } = review;
  const marks = (scene?.marks ?? []).filter((mark) => mark.kind in KIND_WORDS);
  const ordered = marks.toSorted((a, b) => isVerdict(a) - isVerdict(b) || byTime(a, b));
  const rows = ordered.map((mark) => ({ mark, heading: headingOf(mark), state: stateOf(mark) }));
  patch($("marks"), rows, markRow);
  const inHand = picked && keyOf(picked.verdict ?? picked);
  renderEditor(picked);
  for (const [n, row] of [...$("marks").children].entries()) {
    const isNewlyPicked = keyOf(ordered[n]) === inHand && !row.classList.contains("picked");
    row.classList.toggle("picked", keyOf(ordered[n]) === inHand);
    if (isNewlyPicked) row.scrollIntoView({ block: "nearest" });
  }
}

function headingOf(mark) {
  if (!isVerdict(mark)) return KIND_WORDS[mark.kind];
  const { state } = review.scene.itemOf(keyOf({ ...mark, kind: "event" }));
  return `${mark.kind === "no event" ? "Deleted" : state === "added" ? "Added" : "Confirmed"} “${mark.label}”`;
}

function markRow({ mark, heading, state }) {
  const go = () => {
    player.seek(mark.start);
    review.pick(mark);
    timeline.reveal(mark.spouse);
  };
  const what = span("what", element("b", {}, heading), ` ${whoOf(mark)}, `, span("when", whenOf(mark)));
  const lines = [what, span("reason", mark.reason), signature(mark, state)];
  // The second click of a double click lands on the next row's button, which has moved up.
  const onclick = ({ detail: clicks }) => clicks < 2 && liftMark(mark);
  const remove = element(
    "button",
    { className: "remove", title: "Lift this mark", ariaLabel: `Lift ${describe(mark)}`, onclick },
    "×",
  );
  const row = element(
    "li",
    {},
    element("button", { className: "go", title: "Show and edit", onclick: go }, ...lines),
    remove,
  );
  row.dataset.kind = mark.kind;
  return row;
}

const signature = (mark, state = stateOf(mark)) =>
  span("detail", `${authorOf(mark)} · `, span(ledger.batchOf(mark) ? "state warning" : "state done", state));

function renderEditor(item) {
  $("editor").hidden = !item;
  if (!item) return;
  const isEvent = item.kind === "event";
  const origin =
    isEvent && item.source ? (item.source === "coded" ? "Coded" : "Detected") : KIND_WORDS[item.kind];
  $("edit-title").textContent = origin;
  $("edit-state").textContent = isEvent ? item.state : "";
  $("edit-who").textContent = whoOf(item);
  fill($("edit-start"), item.start);
  fill($("edit-end"), item.end);
  fill($("edit-text"), isEvent ? item.label : item.reason);
  $("edit-text-name").textContent = isEvent ? "Label" : "Reason";
  $("remove-name").textContent = isEvent ? "Delete" : "Lift";
  buttonFor("confirm").hidden = !isEvent;
  buttonFor("confirm").disabled = item.verdict?.kind === "event";
  buttonFor("remove").disabled = item.state === "deleted";
}

// Each field is saved as it is left. What was refused goes back to what is in force.
function onEdited({ target }) {
  const item = review.picked;
  if (!item) return;
  if (target === $("edit-start")) edit(item, { start: parseTime(target.value) });
  else if (target === $("edit-end")) edit(item, { end: parseTime(target.value) });
  else edit(item, { [item.kind === "event" ? "label" : "reason"]: target.value.trim() });
  render();
}
