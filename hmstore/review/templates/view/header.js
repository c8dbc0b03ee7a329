// Who is reviewing, and whether their work is safe.
const KEPT = "Your changes are not saved yet. They are kept in this browser, and sent as soon as possible.";
const FRAGILE =
  "This browser cannot keep your changes. Do not close the page until they are saved or downloaded.";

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
  $("saving").className = saving.trouble ? "bad" : ledger.onlyHere ? "warning" : "done";
  $("download").classList.toggle("primary", ledger.onlyHere);
  // The download is also the way out when the server is gone for good.
  $("download").hidden = STUDY.served && !(saving.trouble && waiting);
  $("download").disabled = !outbox.batches.length;
  // An alert is read out whenever it is set.
  if (troubleText() !== $("trouble").textContent) $("trouble").textContent = troubleText();
}

function troubleText() {
  if (outbox.fragile && ledger.onlyHere) return `${saving.trouble} ${FRAGILE}`.trim();
  return saving.trouble && ledger.unsaved.length ? `${saving.trouble} ${KEPT}` : saving.trouble;
}

// They stay until they are dismissed, since the reviewer may have moved on by now.
function showRefusals(sentences) {
  $("refusals").append(...sentences.map((text) => element("li", {}, `Not saved: ${text}`)));
}
