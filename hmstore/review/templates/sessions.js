// Moving through the sessions, and marking them.
const SPEEDS = [0.25, 0.5, 1, 2, 4, 6, 10];
const LEAD_IN = 0.5;
const review = { index: 0, spouse: "", from: null, doubt: null, whenOpen: null };

function openSession(index, whenOpen = null) {
  if (!STUDY.sessions[index]) return say(index < 0 ? "This is the first session." : "This is the last session.");
  Object.assign(review, { index, whenOpen });
  // A page that is opened from disk may not fetch files, but it may run scripts.
  const script = element("script", { src: STUDY.sessions[index].data });
  script.onload = () => script.remove();
  script.onerror = () => say("This session's data are missing from the folder. Run hmstore review again.");
  document.head.append(script);
}

// Each session's script calls this.
function sessionLoaded(session) {
  if (session.name !== STUDY.sessions[review.index].name) return;
  for (const person of session.people) {
    for (const key of ["box", "axes", "points"]) person[key] &&= unpack(person[key]);
    for (const trace of person.traces) trace.values = unpack(trace.values);
  }
  session.doubts = session.people
    .flatMap((person) => person.doubts.map((doubt) => ({ ...doubt, spouse: person.spouse })))
    .sort((a, b) => a.start - b.start);
  Object.assign(review, { spouse: "", from: null, doubt: null });
  say("");
  player.open(session);
  $("name").textContent = session.name;
  sizeTimeline(session);
  notes.seen = [...notes.seen.filter((name) => name !== session.name), session.name];
  notes.save();
  $("sessions").children[review.index].scrollIntoView({ block: "nearest" });
  review.whenOpen?.();
}

function jumpToDoubt(step) {
  const { doubts } = player.session;
  const entry = (doubt) => Math.max(doubt.start - LEAD_IN, 0);
  const { doubt: last } = review;
  // From the stretch last jumped to, go by rank: two stretches may start together.
  const still = last && player.time >= entry(last) - 0.05 && player.time <= last.start;
  const ahead = doubts.find((doubt) => doubt.start >= player.time);
  const behind = doubts.findLast((doubt) => doubt.start < player.time);
  const doubt = still ? doubts[doubts.indexOf(last) + step] : step > 0 ? ahead : behind;
  if (!doubt) return leaveForDoubt(step);
  review.doubt = doubt;
  player.seek(entry(doubt));
  const rank = `${doubts.indexOf(doubt) + 1} of ${doubts.length}`;
  say(`Doubtful stretch ${rank}: ${doubt.spouse}, ${doubt.reason}, ${clock(doubt.start)} to ${clock(doubt.end)}.`);
}

function leaveForDoubt(step) {
  const later = STUDY.sessions.findIndex((session, n) => n > review.index && session.doubts);
  if (step > 0 && later >= 0) openSession(later, () => jumpToDoubt(1));
  else say(step > 0 ? "No doubtful stretch is left." : "No earlier doubtful stretch in this session.");
}

function markOf(spouse, start, end, reason = "") {
  // Down, not to the nearest: a mark that starts at a frame must hold that frame.
  const round = (time) => (time === null ? null : Math.floor(time * 1000 + 1e-6) / 1000);
  reason = $("reason").value.trim() || reason || "rejected in review";
  return { session: player.session.name, spouse, start: round(start), end: round(end), reason };
}

function pendingMark() {
  if (review.from === null) return null;
  return markOf(review.spouse, Math.min(review.from, player.time), Math.max(review.from, player.time));
}

function startInterval() {
  review.from = player.time;
  say(`The interval starts at ${clock(player.time)}. Press O at its end, or Escape.`);
}

function endInterval() {
  const mark = pendingMark();
  if (!mark) return say("Press I at the start of the interval first.");
  if (mark.end <= mark.start) return say("Move to the end of the interval, then press O.");
  review.from = null;
  reject(mark);
}

function rejectDoubt() {
  const near = (doubt) => doubt && player.time >= doubt.start - 2 * LEAD_IN && player.time <= doubt.end + 2;
  const doubt = [review.doubt, ...player.session.doubts].find(near);
  if (doubt) reject(markOf(doubt.spouse, doubt.start, doubt.end, doubt.reason));
  else say("No doubtful stretch is here. Press N to go to the next.");
}

function toggleWhole(spouse) {
  const mark = notes.whole(player.session.name, spouse);
  if (mark) restore(mark);
  else reject(markOf(spouse, null, null));
}

function togglePerson() {
  const { people } = player.session;
  const spouse = people.length === 1 ? people[0].spouse : review.spouse;
  if (spouse) toggleWhole(spouse);
  else say(`Choose the person first, with the keys 1 to ${people.length}.`);
}

function describe({ spouse, start, end }) {
  return `${spouse || "everyone"}, ${start === null ? "whole session" : `${clock(start)} to ${clock(end)}`}`;
}

function reject(mark) {
  notes.add(mark);
  say(`Rejected: ${describe(mark)}.`);
}

function restore(mark) {
  if (!mark) return say("This session has no mark to undo.");
  notes.remove(mark);
  say(`Restored: ${describe(mark)}.`);
}

function choose(number) {
  if (number > player.session.people.length) return;
  review.spouse = player.session.people[number - 1]?.spouse ?? "";
  showNotes();
}

function changeSpeed(step) {
  player.setSpeed(SPEEDS[clamp(SPEEDS.indexOf(player.speed) + step, 0, SPEEDS.length - 1)]);
}

function stepFrame(step) {
  player.play(false);
  player.seek((Math.round(player.time * STUDY.fps) + step) / STUDY.fps);
}

function showNotes() {
  const marked = new Set(notes.marks.map((mark) => mark.session));
  const seen = new Set(notes.seen);
  for (const [n, { name }] of STUDY.sessions.entries()) {
    const row = $("sessions").children[n];
    row.classList.toggle("seen", seen.has(name));
    row.classList.toggle("marked", marked.has(name));
    row.classList.toggle("rejected", marked.has(name) && Boolean(notes.whole(name, "")));
    row.ariaCurrent = n === review.index;
  }
  $("progress").textContent = `${$("sessions").querySelectorAll(".seen").length} of ${STUDY.sessions.length} seen`;
  $("download").textContent = `Download ${notes.shown.length} mark${notes.shown.length === 1 ? "" : "s"}`;
  if (!player.session) return;
  $("marks").replaceChildren(...notes.of(player.session.name).map(markRow));
  const spouses = ["", ...player.session.people.map((person) => person.spouse)];
  $("who").replaceChildren(...spouses.map(personButton));
}

function personButton(spouse, number) {
  const properties = { ariaPressed: spouse === review.spouse, onclick: () => choose(number) };
  const button = element("button", properties, element("kbd", {}, number), spouse || "everyone");
  if (spouse) button.style.color = personColour(spouse);
  return button;
}

function markRow(mark) {
  const go = element("button", { title: mark.reason, onclick: () => player.seek(mark.start ?? 0) }, describe(mark));
  const remove = element("button", { ariaLabel: "Remove this mark", onclick: () => restore(mark) }, "×");
  return element("li", {}, go, remove);
}
