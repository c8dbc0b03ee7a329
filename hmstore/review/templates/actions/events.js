// Confirming, deleting, moving and adding gestures and coded events.
const EVENT_FILTERS = {
  all: () => true,
  detected: isDetected,
  coded: (event) => event.source === "coded",
  unchecked: (event) => event.state === "unchecked",
  none: () => false,
};
const LABEL_PREFIX = "label ";
const labelFilter = (label) => LABEL_PREFIX + label;
const filteredLabel = (filter) => filter.slice(LABEL_PREFIX.length);

// The event in hand is always shown, so that it does not vanish when it is judged.
function eventsShown() {
  const { eventFilter, picked, scene } = review;
  const passes = EVENT_FILTERS[eventFilter] ?? ((event) => labelFilter(event.label) === eventFilter);
  return scene.events.filter((event) => passes(event) || event === picked);
}

function stepEvent(step) {
  const { picked, spouse } = review;
  const events = eventsShown().filter((event) => event === picked || !spouse || concerns(event, spouse));
  const nearest =
    step > 0
      ? events.find((event) => event.start >= inMilliseconds(player.time))
      : events.findLast((event) => event.start < player.time);
  const event = events.includes(picked) && isNear(picked) ? events[events.indexOf(picked) + step] : nearest;
  if (!event) return say(`No ${step > 0 ? "later" : "earlier"} event${spouse && ` of ${spouse}`} is shown.`);
  player.seek(event.start - LEAD_IN);
  review.pick(event);
  timeline.reveal(event.spouse);
  say(`Event ${describeEvent(event)}.`);
}

// The changes that leave an event with this verdict alone, or with none.
function verdictOn(event, kind) {
  const inForce = ["event", "no event"].map((each) => ledger.find({ ...event, kind: each })).filter(Boolean);
  return [...inForce.map(lift), ...(kind ? [put({ ...event, kind })] : [])];
}

const removalOf = (event) => verdictOn(event, event.source ? "no event" : null);

function confirmPicked() {
  const event = review.picked;
  if (event?.kind !== "event") return say("Click an event first, or press E for the next.");
  if (event.verdict?.kind === "event") return say(`This event is ${event.state} already.`);
  const problem = event.state === "deleted" && overlapProblem(event, event);
  if (problem) return say(problem);
  ledger.change(verdictOn(event, "event"));
  say(`Confirmed “${event.label}”: ${placeOf(event)}.`);
}

function deleteEvent(event) {
  if (event.state === "deleted") return say("This event is deleted already.");
  ledger.change(removalOf(event));
  say(`Deleted “${event.label}”: ${placeOf(event)}.`);
}

// Nobody nods twice at once: the store would keep one of the two. Coded events lie beside the others.
function overlapProblem(event, replaced) {
  if (replaced?.source === "coded") return "";
  const isRival = (other) =>
    other.source !== "coded" && other.state !== "deleted" && other !== replaced && other.label === event.label;
  const rival = review.scene.events.find(
    (other) => isRival(other) && other.spouse === event.spouse && overlap(other, event),
  );
  return rival ? `That overlaps ${describeEvent(rival)}. Edit or delete that one first.` : "";
}

function replaceEvent(event, edited) {
  if (!edited.label || edited.end === null) return say("An event needs a label and an end.");
  const problem = overlapProblem(edited, event);
  if (problem) return say(problem);
  ledger.change([...removalOf(event), ...verdictOn(edited, "event")]);
  review.pick(edited);
  say(sentence(describe(edited)));
}

function addEvent() {
  withStretch((stretch) => {
    const label = $("label").value.trim();
    if (!label) {
      $("label").focus();
      return say("Give the event a label first.");
    }
    const event = markOf({
      kind: "event",
      session: review.scene.name,
      spouse: onePerson(),
      ...stretch,
      label,
    });
    const problem = overlapProblem(event);
    if (problem) say(problem);
    else place(event, verdictOn(event, null));
  });
}
