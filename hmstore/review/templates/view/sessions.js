// The list of sessions. Only the rows near the visible ones exist, so its length costs nothing.
const ROW_HEIGHT = 62;
const SPARE_ROWS = 30;

const reviewersOf = (name) => ledger.of(name).filter((mark) => mark.kind === "reviewed");
const SESSION_FILTERS = {
  all: () => true,
  waiting: ({ name }) => !reviewersOf(name).length,
  reviewed: ({ name }) => reviewersOf(name).length,
  marked: ({ name }) => ledger.of(name).some((mark) => mark.kind !== "reviewed"),
};

const sessionList = {
  listed: STUDY.sessions,

  // The open session stays in the list, so that the reviewer keeps their place.
  render() {
    const sought = $("search").value.trim().toLowerCase();
    const passes = (entry) =>
      entry.name.toLowerCase().includes(sought) && SESSION_FILTERS[$("show").value](entry);
    this.listed = STUDY.sessions.filter((entry) => passes(entry) || (entry === review.entry && !sought));
    const done = STUDY.sessions.filter(SESSION_FILTERS.reviewed).length;
    $("progress").textContent =
      `${done.toLocaleString("en")} of ${STUDY.sessions.length.toLocaleString("en")} reviewed`;
    $("sessions").style.height = `${this.listed.length * ROW_HEIGHT}px`;
    this.renderRows();
  },

  renderRows() {
    const top = Math.floor($("scroller").scrollTop / ROW_HEIGHT);
    const first = Math.max(top - SPARE_ROWS, 0);
    const near = this.listed.slice(first, top + Math.ceil(innerHeight / ROW_HEIGHT) + SPARE_ROWS);
    patch(
      $("sessions"),
      near.map((entry, n) => rowOf(entry, first + n)),
      rowNode,
    );
    // Tab stops at one row. The others are reached with J and K.
    const stop = near.includes(review.entry) ? review.entry : this.listed[top];
    for (const [n, row] of [...$("sessions").children].entries()) {
      Object.assign(row.firstChild, {
        ariaCurrent: near[n] === review.entry,
        tabIndex: near[n] === stop ? 0 : -1,
      });
    }
  },

  reveal(entry) {
    const top = this.listed.indexOf(entry) * ROW_HEIGHT;
    const { scrollTop, clientHeight } = $("scroller");
    if (top >= 0) $("scroller").scrollTop = clamp(scrollTop, top + ROW_HEIGHT - clientHeight, top);
    this.renderRows();
  },

  // The listed sessions after this one, or those before it, nearest first.
  beyond(entry, step) {
    const rank = this.listed.indexOf(entry);
    return step > 0 ? this.listed.slice(rank + 1) : this.listed.slice(0, Math.max(rank, 0)).reverse();
  },
};

function rowOf({ name, coverage, flags, doubts }, rank) {
  const marks = ledger.of(name).filter((mark) => mark.kind !== "reviewed");
  const rejected = marks.some((mark) => mark.kind === "rejected" && !mark.spouse && isWhole(mark));
  const reviewers = reviewersOf(name)
    .map(({ by }) => by || "unnamed")
    .join(", ");
  return { name, coverage, flags, doubts, rank, rejected, reviewers, marks: marks.length };
}

function rowNode({ name, coverage, flags, doubts, rank, rejected, reviewers, marks }) {
  const notes = [
    reviewers && span("done", `✓ ${reviewers}`),
    rejected ? span("bad", "rejected") : marks > 0 && span("", counted(marks, "mark")),
    doubts > 0 && span("warning", counted(doubts, "doubt")),
    flags && span("warning", flags),
  ].filter(Boolean);
  const lines = [span("line name", name), span("line detail", coverage), span("line detail notes", ...notes)];
  const title = [name, `Tracked: ${coverage}`, flags, reviewers && `Reviewed by ${reviewers}`]
    .filter(Boolean)
    .join("\n");
  const onclick = () => {
    showDrawer(false);
    openSession(ENTRIES.get(name));
  };
  const row = element(
    "li",
    { className: rejected ? "rejected" : "" },
    element("button", { title, onclick }, ...lines),
  );
  Object.assign(row.style, { top: `${rank * ROW_HEIGHT}px`, height: `${ROW_HEIGHT}px` });
  return row;
}

// In a narrow window the list lies over the page, and only when it is asked for.
function showDrawer(open) {
  $("drawer").ariaExpanded = open;
  $("list").classList.toggle("open", open);
  if (open) sessionList.reveal(review.entry);
}
