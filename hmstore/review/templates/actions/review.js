// Where the reviewer is: the session, the person, the selected stretch, and the mark or event in hand.
const review = {
  entry: null,
  // Null while the session loads, and if that failed. Nothing can be marked then.
  scene: null,
  tracks: null,
  failed: false,
  // It is kept from session to session, also through one that lacks this person.
  wanted: "",
  // Until its end is set, it reaches to the playhead.
  selection: null,
  pickedKey: null,
  // The doubt that was last stepped to.
  doubt: null,
  eventFilter: "all",

  get spouse() {
    const spouses = this.scene?.spouses ?? [];
    return spouses.includes(this.wanted) ? this.wanted : "";
  },

  get stretch() {
    if (!this.selection) return null;
    const edges = [this.selection.start, this.selection.end ?? onFrame(player.time)];
    return { start: Math.min(...edges), end: Math.max(...edges) };
  },

  get picked() {
    return this.scene?.itemOf(this.pickedKey);
  },

  update(fields) {
    Object.assign(this, fields);
    render();
  },

  pick(item) {
    this.update({ pickedKey: item && keyOf(isVerdict(item) ? { ...item, kind: "event" } : item) });
  },

  // Take in the marks as they are now.
  restage() {
    const marks = this.tracks && ledger.of(this.tracks.name);
    if (marks !== this.scene?.marks) this.scene = this.tracks && new Scene(this.tracks, marks);
    if (this.scene) this.entry.doubts = this.scene.doubts.length;
    render();
  },
};

const lastSession = new Shelf("localStorage", `${STUDY.id}/place`);

// Gives whether the session could be opened.
async function openSession(entry) {
  player.close();
  $("reason").value = "";
  say("");
  review.update({
    entry,
    scene: null,
    tracks: null,
    failed: false,
    selection: null,
    pickedKey: null,
    doubt: null,
  });
  sessionList.reveal(entry);
  lastSession.set("name", entry.name);
  const tracks = await loadSession(entry);
  if (tracks) player.open(tracks);
  Object.assign(review, { tracks, failed: !tracks });
  ledger.recount();
  return Boolean(tracks);
}

function stepSession(step) {
  const [next] = sessionList.beyond(review.entry, step);
  if (next) openSession(next);
  else say(step < 0 ? "This is the first session." : "This is the last session.");
}

// 0 is everyone.
function choosePerson(number) {
  const { spouses } = review.scene;
  if (number > spouses.length) return;
  review.update({ wanted: spouses[number - 1] ?? "", doubt: null });
  if (number) timeline.reveal(review.spouse);
}

function startStretch() {
  review.update({ selection: { start: onFrame(player.time), end: null }, pickedKey: null });
  say(
    `The stretch starts at ${review.selection.start} s. Go to its end and reject it with O, or press Escape.`,
  );
}

function endStretch() {
  review.update({ selection: { start: review.selection?.start ?? 0, end: onFrame(player.time) } });
}

function typeStretch() {
  const [start, end] = [$("from").value, $("to").value].map(parseTime);
  const problem = timesProblem({ start: start ?? 0, end: null }) || (Number.isNaN(end) && NOT_A_TIME);
  if (problem) say(problem);
  else review.selection = start === null && end === null ? null : { start: start ?? 0, end };
  render();
}

function letGo() {
  review.update({ selection: null, pickedKey: null });
  say("");
}
