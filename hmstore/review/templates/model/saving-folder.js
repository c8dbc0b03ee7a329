// Saving from a folder: changes stay in the browser, and one download carries them all to `hmstore exclude`.
const COLUMNS = [
  "session",
  "spouse",
  "start",
  "end",
  "reason",
  "kind",
  "label",
  "other",
  "type",
  "lifted",
  "by",
  "at",
  "track",
  "swaps",
];

const folderSaving = {
  applied: new Set(STUDY.applied),
  trouble: "",
  stored: "applied",

  start() {},

  // A browser holds some 9,000 changes. When it is full, those that the store has make room.
  send() {
    if (outbox.fragile) outbox.keepOnly(this.unsaved());
  },

  // A download holds every earlier batch too, so the store has seen all up to the last that it knows.
  unsaved() {
    const { batches } = outbox;
    return batches.slice(batches.findLastIndex((batch) => this.applied.has(batch.at)) + 1);
  },

  stateOf: (batch) => (batch.downloaded ? "downloaded" : "to download"),

  summary() {
    const waiting = ledger.unsaved.filter((batch) => !batch.downloaded).length;
    if (waiting) return `${counted(waiting, "change")} to download`;
    return ledger.unsaved.length ? "All downloaded" : "Nothing to download";
  },
};

function downloadChanges() {
  outbox.sign(reviewer() || "unnamed");
  const changes = outbox.batches.flatMap((batch) => batch.changes);
  const rows = changes.map((change) => ({ ...change, lifted: change.lifted ? "yes" : "" }));
  const href = URL.createObjectURL(new Blob([csvOf(rows)], { type: "text/csv" }));
  element("a", { href, download: "exclusions.csv" }).click();
  for (const batch of outbox.batches) if (!batch.downloaded) outbox.keep({ ...batch, downloaded: true });
  ledger.recount();
  say("Downloaded. To put it in the store: hmstore exclude STORE exclusions.csv");
}

function csvOf(rows) {
  // The apostrophe keeps a spreadsheet from running text as a formula.
  const text = (value) => `"${value.replace(/^'*\s*[=+\-@]/, "'$&").replaceAll('"', '""')}"`;
  const cell = (value) => (typeof value === "string" && value ? text(value) : (value ?? ""));
  const lines = [COLUMNS, ...rows.map((row) => COLUMNS.map((column) => cell(row[column])))];
  return `\ufeff${lines.map((line) => line.join(",")).join("\r\n")}\r\n`;
}
