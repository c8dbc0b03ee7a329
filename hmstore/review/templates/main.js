const KEYS = {
  " ": () => player.play(!player.playing),
  arrowup: () => changeSpeed(1),
  arrowdown: () => changeSpeed(-1),
  arrowleft: (shift) => player.seek(player.time - (shift ? 10 : 1)),
  arrowright: (shift) => player.seek(player.time + (shift ? 10 : 1)),
  ",": () => stepFrame(-1),
  ".": () => stepFrame(1),
  n: (shift) => jumpToDoubt(shift ? -1 : 1),
  j: () => openSession(review.index + 1),
  k: () => openSession(review.index - 1),
  i: startInterval,
  o: endInterval,
  d: rejectDoubt,
  p: togglePerson,
  x: () => toggleWhole(""),
  u: () => restore(notes.of(player.session.name).at(-1)),
  h: () => {
    player.overlay = !player.overlay;
    player.redraw();
  },
  escape: () => {
    review.from = null;
    say("");
  },
};

function onKey(event) {
  if (event.target.matches("input")) {
    if (["Enter", "Escape"].includes(event.key)) event.target.blur();
    return;
  }
  if (event.ctrlKey || event.metaKey || event.altKey || $("review").hidden || !player.session) return;
  const action = /^\d$/.test(event.key) ? () => choose(Number(event.key)) : KEYS[event.key.toLowerCase()];
  if (!action) return;
  event.preventDefault();
  // Space would also press whichever button was clicked last.
  event.target.blur();
  action(event.shiftKey);
}

function showTab(id) {
  for (const tab of document.querySelectorAll("[data-tab]")) {
    tab.ariaPressed = tab.dataset.tab === id;
    $(tab.dataset.tab).hidden = tab.dataset.tab !== id;
  }
  if (player.session) player.play(false);
}

function animate() {
  let [before, drawn] = [performance.now(), ""];
  const invalidate = () => (drawn = "");
  document.addEventListener("noted", invalidate);
  new ResizeObserver(() => {
    invalidate();
    player.redraw();
  }).observe($("stage"));
  const tick = (now) => {
    if (player.playing) player.advance(Math.max(now - before, 0) / 1000);
    const state = `${player.time} ${review.from} ${review.spouse}`;
    if (player.session && state !== drawn) {
      drawTraces(pendingMark());
      drawStrips(pendingMark());
      $("time").textContent = `${clock(player.time)} / ${clock(player.session.duration)}`;
      drawn = state;
    }
    before = now;
    requestAnimationFrame(tick);
  };
  requestAnimationFrame(tick);
}

notes.load();
document.addEventListener("keydown", onKey);
document.addEventListener("noted", showNotes);
// Another tab of the same review must not overwrite this one's marks.
addEventListener("storage", () => {
  notes.load();
  document.dispatchEvent(new Event("noted"));
});
for (const tab of document.querySelectorAll("[data-tab]")) tab.onclick = () => showTab(tab.dataset.tab);
for (const [n, row] of [...$("sessions").children].entries()) row.onclick = () => openSession(n);
$("speed").append(...SPEEDS.map((speed) => new Option(`${speed}×`, speed, speed === 1, speed === 1)));
$("speed").onchange = () => player.setSpeed(Number($("speed").value));
$("play").onclick = KEYS[" "];
$("download").onclick = () =>
  downloadCsv("exclusions.csv", ["session", "spouse", "start", "end", "reason"], notes.shown);
seekOnPointer($("traces"), traceSpan);
seekOnPointer($("strips"), wholeSpan);
setUpGallery();
animate();
openSession(Math.max(STUDY.sessions.findIndex(({ name }) => name === notes.seen.at(-1)), 0));
