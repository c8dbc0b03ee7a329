// Drawing the page from the state, and wiring its controls.
const saving = STUDY.served ? serverSaving : folderSaving;

function render() {
  renderReviewer();
  renderSaving();
  renderNames();
  renderSession();
  renderReviews();
  sessionList.render();
  renderTools();
  renderMarks();
  renderOverview();
  renderSelection();
  renderTime();
  player.redraw();
}

function showTab(id) {
  for (const tab of document.querySelectorAll("[data-tab]")) {
    tab.ariaPressed = tab.dataset.tab === id;
    $(tab.dataset.tab).hidden = tab.dataset.tab !== id;
  }
  player.play(false);
  say("");
  if (id === "gallery") openGallery();
}

function animate(before, timeShown) {
  requestAnimationFrame((now) => {
    if (player.playing) player.advance(Math.max(now - before, 0) / 1000);
    if (review.scene && player.time !== timeShown) {
      renderTime();
      if (review.selection?.end === null) timeline.render();
      else timeline.follow();
    }
    animate(now, player.time);
  });
}

function listen() {
  document.addEventListener("keydown", onKey);
  document.addEventListener("click", onClick);
  document.addEventListener("pointerdown", onMenuPressed);
  document.addEventListener("marked", () => review.restage());
  // Another tab of this review has made a change, or sent one.
  addEventListener("storage", () => {
    outbox.load();
    ledger.recount();
  });
  addEventListener("beforeunload", (event) => {
    if (outbox.fragile && ledger.onlyHere) event.preventDefault();
  });
  new ResizeObserver(render).observe($("bench"));
  for (const tab of document.querySelectorAll("[data-tab]")) tab.onclick = () => showTab(tab.dataset.tab);
  for (const direction of ["undo", "redo"]) $(`${direction}-name`).onclick = () => retrace("", direction);
  $("help").onbeforetoggle = renderMeanings;
  $("reviewer").onchange = $("sign").onclick = takeName;
  $("download").onclick = downloadChanges;
  $("dismiss").onclick = () => $("refusals").replaceChildren();
  $("drawer").onclick = () => showDrawer(!$("list").classList.contains("open"));
  $("search").oninput = $("show").onchange = () => sessionList.render();
  $("scroller").onscroll = () => sessionList.renderRows();
  $("speed").onchange = () => player.setSpeed(Number($("speed").value));
  $("event-filter").onchange = () => review.update({ eventFilter: $("event-filter").value, pickedKey: null });
  $("other").onchange = render;
  $("from").onchange = $("to").onchange = typeStretch;
  $("editor").onchange = onEdited;
  $("lanes").onpointerdown = onLanePressed;
  scrubOn($("ruler"), $("ruler"), () => timeline.shown);
  scrubOn($("overview"), $("window"), () => ({ start: 0, end: player.duration }));
}

setOptions(
  $("speed"),
  SPEEDS.map((speed) => [speed, `${speed}×`]),
);
listen();
outbox.load();
ledger.recount();
saving.start();
player.drive();
animate(performance.now());
const firstEntry = ENTRIES.get(lastSession.get("name")) ?? STUDY.sessions[0];
if (firstEntry) openSession(firstEntry);
