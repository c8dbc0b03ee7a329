// What the reviewer has decided. It lives in the browser's storage until it is downloaded.
const notes = {
  key: `hmstore-review-${STUDY.id}`,
  marks: [],
  seen: [],
  names: {},

  load() {
    try {
      Object.assign(this, JSON.parse(localStorage.getItem(this.key)));
    } catch {
      say("This browser keeps no marks after a reload. Download them before you leave.");
    }
  },

  save() {
    const { marks, seen, names } = this;
    try {
      localStorage.setItem(this.key, JSON.stringify({ marks, seen, names }));
    } catch {
      say("This browser could not keep your marks. Download them before you leave.");
    }
    document.dispatchEvent(new Event("noted"));
  },

  // Marks from an earlier review stay in storage, but their sessions may have left the store.
  get shown() {
    const names = new Set(STUDY.sessions.map(({ name }) => name));
    return this.marks.filter((mark) => names.has(mark.session));
  },

  of(session) {
    return this.marks.filter((mark) => mark.session === session);
  },

  // A mark with no times covers the whole session; one with no spouse covers everyone.
  whole(session, spouse) {
    return this.of(session).find((mark) => mark.spouse === spouse && mark.start === null);
  },

  add(mark) {
    this.marks.push(mark);
    this.save();
  },

  remove(mark) {
    this.marks = this.marks.filter((other) => other !== mark);
    this.save();
  },
};

function downloadCsv(name, columns, rows) {
  // The apostrophe keeps a spreadsheet from running text as a formula.
  const text = (value) => `"${value.replace(/^'*\s*[=+\-@]/, "'$&").replaceAll('"', '""')}"`;
  const cell = (value) => (typeof value === "string" && value ? text(value) : (value ?? ""));
  const lines = [columns, ...rows.map((row) => columns.map((column) => cell(row[column])))];
  const csv = `\ufeff${lines.map((line) => line.join(",")).join("\r\n")}\r\n`;
  const href = URL.createObjectURL(new Blob([csv], { type: "text/csv" }));
  element("a", { href, download: name }).click();
}
