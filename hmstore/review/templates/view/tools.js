// The controls that make marks, and the menus that go with the session.
// A transcript has as many labels as lines, so only the commonest are offered.
const MOST_LABELS = 20;
const EVENT_MENU = {
  all: "All events",
  detected: "Detected",
  coded: "Coded",
  unchecked: "Unchecked",
  none: "No events",
};

function renderTools() {
  const { scene, spouse } = review;
  const spouses = scene?.spouses ?? [];
  patch(
    $("who"),
    ["", ...spouses].map((name, number) => ({ name, number })),
    personButton,
  );
  for (const [n, button] of [...$("who").children].entries())
    button.ariaPressed = (spouses[n - 1] ?? "") === spouse;
  $("swapping").hidden = spouses.length === 1;
  $("other").hidden = spouses.length < 3 || !spouse;
  const others = spouses.filter((name) => name !== spouse).map((name) => [name, name]);
  setOptions($("other"), [["", "whom?"], ...others]);
  $("pair").textContent =
    spouses.length === 2 ? spouses.join(" and ") : spouse ? `${spouse} and` : "two people";
  $("doubt-count").textContent = scene ? counted(scene.doubts.length, "doubt") : "doubts";
  if (!scene) return;
  const pair = swapPair();
  const isInForce = (fields) => Boolean(ledger.find({ session: scene.name, ...fields }));
  buttonFor("reject-person").ariaPressed =
    Boolean(onePerson()) && isInForce({ kind: "rejected", spouse: onePerson() });
  buttonFor("reject-session").ariaPressed = isInForce({ kind: "rejected" });
  buttonFor("swap-session").ariaPressed =
    Boolean(pair) && isInForce({ kind: "swapped", spouse: pair[0], other: pair[1] });
  for (const direction of ["undo", "redo"])
    buttonFor(direction).disabled = !ledger.stepsOf(scene.name)[direction].length;
  renderEventMenus(scene.events);
}

function personButton({ name, number }) {
  const hint = element("kbd", { ariaHidden: true }, number <= 9 ? number : "");
  return element("button", { onclick: () => choosePerson(number) }, hint, personName(name));
}

function setOptions(menu, options) {
  patch(menu, options, ([value, text]) => new Option(text, value));
}

function renderEventMenus(events) {
  const groups = [...Map.groupBy(events, (event) => event.label)].sort(([, a], [, b]) => b.length - a.length);
  const common = groups.slice(0, MOST_LABELS);
  const labelled = common.map(([label, own]) => [labelFilter(label), `${label} (${own.length})`]);
  const options = [...Object.entries(EVENT_MENU), ...labelled];
  const { eventFilter } = review;
  // A label that was chosen in another session stays chosen.
  if (!options.some(([value]) => value === eventFilter))
    options.push([eventFilter, `${filteredLabel(eventFilter)} (0)`]);
  setOptions($("event-filter"), options);
  $("event-filter").value = eventFilter;
  const offered = new Set([...STUDY.labels, ...common.map(([label]) => label)]);
  setOptions(
    $("labels"),
    [...offered].map((label) => [label, ""]),
  );
}

function renderSelection() {
  const { stretch, selection } = review;
  fill($("from"), selection?.start);
  fill($("to"), selection?.end);
  for (const command of ["reject-stretch", "swap-stretch", "add-event"]) {
    buttonFor(command).classList.toggle("ready", Boolean(stretch));
  }
  timeline.render();
}
