// The marks in force: those in the store, with this browser's unsaved changes on top.
const ENTRIES = new Map(STUDY.sessions.map((entry) => [entry.name, entry]));

const ledger = {
  stored: new Map(Object.entries(STUDY.marks)),
  // The marks of the sessions that have unsaved changes.
  changed: new Map(),
  unsaved: [],
  // For each session, the batches that would undo and redo. They last as long as the tab.
  steps: new Shelf("sessionStorage", `${STUDY.id}/steps`),

  // Whether some changes are nowhere but in this browser.
  get onlyHere() {
    return this.unsaved.some((batch) => !batch.downloaded);
  },

  of(session) {
    return this.changed.get(session) ?? this.stored.get(session) ?? [];
  },

  find(mark) {
    const key = keyOf(mark);
    return this.of(mark.session).find((other) => keyOf(other) === key);
  },

  // The unsaved batch that made a mark, if the store does not have it yet.
  batchOf(mark) {
    return this.unsaved.find((batch) => batch.at === mark.at);
  },

  recount() {
    this.unsaved = saving.unsaved();
    this.changed = new Map();
    for (const change of this.unsaved.flatMap((batch) => batch.changes)) {
      const onThisTrack = change.track === trackOf(change.session);
      if (onThisTrack) this.changed.set(change.session, applied(this.of(change.session), change));
    }
    document.dispatchEvent(new Event("marked"));
  },

  // One action of the reviewer, in one session.
  change(changes) {
    const { session } = changes[0];
    const back = this.commit(changes);
    if (back.length) this.keepSteps(session, { undo: [...this.stepsOf(session).undo, back], redo: [] });
    this.recount();
  },

  // Undo or redo. Gives the changes that this made: none if a colleague has made them already.
  retrace(session, direction) {
    const steps = this.stepsOf(session);
    const changes = effective(this.of(session), steps[direction].pop() ?? []);
    const back = changes.length ? this.commit(changes) : [];
    if (back.length) steps[direction === "undo" ? "redo" : "undo"].push(back);
    this.keepSteps(session, steps);
    this.recount();
    return changes;
  },

  // Gives the changes that would take these back.
  commit(changes) {
    const before = this.of(changes[0].session);
    const at = outbox.nextStamp();
    const stamped = [];
    for (const change of changes) stamped.push(stamp(change, at, replayed(before, stamped)));
    outbox.add(at, stamped);
    saving.send();
    return reversal(before, stamped);
  },

  stepsOf(session) {
    return this.steps.get(`${trackOf(session)}/${session}`) ?? { undo: [], redo: [] };
  },

  keepSteps(session, steps) {
    this.steps.set(`${trackOf(session)}/${session}`, steps);
  },
};

const trackOf = (session) => ENTRIES.get(session)?.track ?? "";

// Who made a change and when, and what they saw: by that the store finds the face that they meant.
function stamp(change, at, marks) {
  const by = (change.kind === "reviewed" && change.by) || reviewer();
  const swaps = marks
    .filter(isSwap)
    .map((swap) => swap.at)
    .join(" ");
  return { ...change, by, at, track: trackOf(change.session), swaps };
}
