// The batches of changes that this browser has made. Each has its own key in storage, so no tab overwrites another's.
const outbox = {
  shelf: new Shelf("localStorage", `${STUDY.id}/changes`),
  byId: new Map(),
  // Whether a batch exists only in this tab's memory.
  fragile: false,

  get batches() {
    return [...this.byId.values()].sort((a, b) => (a.id < b.id ? -1 : 1));
  },

  load() {
    for (const batch of this.shelf.values()) if (batch) this.byId.set(batch.id, batch);
  },

  // Later than every batch so far, even if the clock is set back: the store tells changes apart by their times.
  nextStamp() {
    const last = Date.parse(this.batches.at(-1)?.at) || 0;
    return new Date(Math.max(Date.now(), last + 1)).toISOString();
  },

  add(at, changes) {
    this.keep({ id: `${at} ${Math.random()}`, at, changes, downloaded: false });
  },

  keep(batch) {
    this.byId.set(batch.id, batch);
    if (!this.shelf.set(batch.id, batch)) this.fragile = true;
  },

  drop(batch) {
    this.byId.delete(batch.id);
    this.shelf.remove(batch.id);
  },

  keepOnly(batches) {
    if (batches.length === this.byId.size) return;
    for (const batch of this.batches) if (!batches.includes(batch)) this.drop(batch);
    this.fragile = false;
    for (const batch of batches) this.keep(batch);
  },

  // Marks can be made before the reviewer has given a name.
  sign(name) {
    for (const batch of this.batches) {
      if (batch.changes.every((change) => change.by)) continue;
      this.keep({ ...batch, changes: batch.changes.map((change) => ({ ...change, by: change.by || name })) });
    }
  },
};
