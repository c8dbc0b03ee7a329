// The open session: its name, who has reviewed it, why it shows no video, and the time.
const LOAD_FAILED = STUDY.served
  ? "This session's data could not be loaded. See whether hmstore review is still running, and what it says."
  : "This session's data are missing from the folder. Run hmstore review again.";
const SHOWN_AS_DOUBTS = ["jumps", "suspected swap"];

function renderSession() {
  const [state, problem] = sessionState();
  $("name").textContent = $("name").title = review.entry?.name ?? "";
  $("bench").dataset.state = state;
  $("problem").textContent = problem;
  $("flags").textContent = review.scene ? flagsOf(review.scene) : "";
  buttonFor("retry").hidden = !review.failed;
  for (const controls of document.querySelectorAll(".needs-session")) controls.disabled = !review.scene;
}

function sessionState() {
  const { entry, scene, failed } = review;
  if (scene) return [scene.views.length ? "filmed" : "unfilmed", scene.problem];
  if (failed) return ["failed", LOAD_FAILED];
  return ["loading", entry ? "Loading…" : "There is no session to review."];
}

// Such as "Low frame rate: everyone. Small face: child."
function flagsOf({ people, swaps }) {
  const flagged = people.flatMap(({ spouse, flags }) => {
    const name = swaps.filter(isWhole).reduce(exchanged, spouse);
    const lasting = flags.split(", ").filter((flag) => flag && !SHOWN_AS_DOUBTS.includes(flag));
    return lasting.map((flag) => ({ name, flag }));
  });
  const whom = (own) => (own.length === people.length ? "everyone" : own.map(({ name }) => name).join(", "));
  const groups = [...Map.groupBy(flagged, ({ flag }) => flag)];
  return groups.map(([flag, own]) => sentence(`${flag}: ${whom(own)}`)).join(" ");
}

function renderReviews() {
  const reviews = review.entry ? reviewersOf(review.entry.name) : [];
  const credits = reviews.map((mark) => `${authorOf(mark)} (${stateOf(mark)})`).join("; ");
  $("reviews").textContent = $("reviews").title = credits ? `Reviewed by ${credits}` : "Not reviewed yet";
  const isMine = reviews.some(({ by }) => by === reviewer());
  Object.assign(buttonFor("reviewed"), { ariaPressed: isMine, disabled: !review.scene });
  $("reviewed-name").textContent = isMine ? "✓ Reviewed" : "Mark as reviewed";
}

function renderTime() {
  const [time, duration] = [player.time, player.duration].map(inMilliseconds);
  $("time").textContent = review.scene ? `${time.toFixed(3)} / ${duration.toFixed(1)} s` : "";
}

function renderMeanings() {
  const traces = review.scene?.people.flatMap((person) => person.traces) ?? [];
  const meanings = new Map(traces.map(({ name, meaning }) => [name, meaning]));
  const terms = [...meanings].flatMap(([name, text]) => [element("dt", {}, name), element("dd", {}, text)]);
  $("meanings").replaceChildren(...terms);
}
