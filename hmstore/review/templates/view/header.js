// Who is reviewing, whether their work is safe, and what the open session is.
const FRAGILE = "This browser cannot keep your changes. Do not close the page until they are saved or downloaded.";

function takeName() {
  const name = $("reviewer").value.trim();
  if (name) {
    preferences.set(NAME_KEY, name);
    outbox.sign(name);
  }
  ledger.recount();
}

function renderReviewer() {
  fill($("reviewer"), reviewer());
  $("signing").classList.toggle("asking", !preferences.get(NAME_KEY));
}

function renderSaving() {
  const waiting = ledger.unsaved.length > 0;
  $("saving").textContent = saving.summary();
  $("saving").className = saving.trouble ? "bad" : ledger.unsaved.some((batch) => !batch.downloaded) ? "warning" : "done";
  // The download is also the way out when the server is gone for good.
  $("download").hidden = STUDY.served && !(saving.trouble && waiting);
  $("download").disabled = !outbox.batches.length;
  const kept = waiting ? "Your changes are not saved yet. They are kept in this browser, and sent as soon as possible." : "";
  const trouble = [saving.trouble, outbox.fragile && waiting ? FRAGILE : saving.trouble && kept].filter(Boolean).join(" ");
  if (trouble !== $("trouble").textContent) $("trouble").textContent = trouble;
}

// They stay until they are dismissed, since the reviewer may have moved on by now.
function showRefusals(sentences) {
  $("refusals").append(...sentences.map((text) => element("li", {}, `Not saved: ${text}`)));
}

function renderSession() {
  const { entry, scene, failed } = review;
  const reviews = entry ? reviewersOf(entry.name) : [];
  $("name").textContent = $("name").title = entry?.name ?? "";
  const credits = reviews.map((mark) => `${authorOf(mark)} (${stateOf(mark)})`).join("; ");
  $("reviews").textContent = $("reviews").title = credits ? `Reviewed by ${credits}` : "Not reviewed yet";
  const isMine = reviews.some(({ by }) => by === reviewer());
  Object.assign(buttonFor("reviewed"), { ariaPressed: isMine, disabled: !scene });
  $("reviewed-name").textContent = isMine ? "✓ Reviewed" : "Mark as reviewed";
  for (const controls of document.querySelectorAll(".needs-session")) controls.disabled = !scene;
  $("bench").dataset.state = scene ? (scene.views.length ? "filmed" : "unfilmed") : failed ? "failed" : "loading";
  $("problem").textContent = scene ? scene.problem : failed ? LOAD_FAILED : entry ? "Loading…" : "There is no session to review.";
  buttonFor("retry").hidden = !failed;
}

function renderMeanings() {
  const traces = review.scene?.people.flatMap((person) => person.traces) ?? [];
  const meanings = new Map(traces.map(({ name, meaning }) => [name, meaning]));
  $("meanings").replaceChildren(...[...meanings].flatMap(([name, text]) => [element("dt", {}, name), element("dd", {}, text)]));
}

const LOAD_FAILED = STUDY.served
  ? "This session's data could not be loaded. See whether hmstore review is still running, and what it says."
  : "This session's data are missing from the folder. Run hmstore review again.";
