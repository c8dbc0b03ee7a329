// Saving to the server: each batch is sent until the store has it, and each answer brings colleagues' changes.
const POLL_MS = 2000;
const PATIENCE_MS = 30_000;
const MALFORMED = 400;

const serverSaving = {
  version: STUDY.version,
  busy: false,
  stored: "saved",
  // Why the last request failed.
  trouble: "",

  start() {
    this.send();
    setInterval(() => this.send(), POLL_MS);
  },

  // One request at a time, so that batches and answers keep their order.
  async send() {
    if (this.busy) return;
    this.busy = true;
    do {
      const [batch] = outbox.batches;
      const { version, trouble } = this;
      this.trouble = await this.exchange(batch);
      if (batch || version !== this.version || trouble !== this.trouble) ledger.recount();
    } while (outbox.batches.length && !this.trouble);
    this.busy = false;
  },

  // Gives what went wrong, or "".
  async exchange(batch) {
    const response = await this.request(batch).catch(() => null);
    if (!response) return "The server does not answer. Is hmstore review still running?";
    const answer = await response.json().catch(() => ({}));
    if (batch && response.status === MALFORMED) {
      outbox.drop(batch);
      showRefusals([answer.error]);
      return "";
    }
    if (!answer.marks)
      return answer.error ?? "The server refuses this page. Open the address that it printed last.";
    if (batch) outbox.drop(batch);
    this.version = answer.version;
    for (const [session, marks] of Object.entries(answer.marks)) ledger.stored.set(session, marks);
    showRefusals(answer.refused);
    return "";
  },

  request(batch) {
    const signal = AbortSignal.timeout(PATIENCE_MS);
    if (!batch) return fetch(`marks?since=${encodeURIComponent(this.version)}`, { signal });
    const body = JSON.stringify({ since: this.version, changes: batch.changes });
    return fetch("marks", { method: "POST", headers: { "Content-Type": "application/json" }, body, signal });
  },

  unsaved: () => outbox.batches,

  stateOf() {
    return this.trouble ? "not saved" : "saving";
  },

  summary() {
    if (!ledger.unsaved.length) return this.trouble ? "Not connected" : "All saved in the store";
    return this.trouble ? `${counted(ledger.unsaved.length, "change")} not saved` : "Saving…";
  },
};
