// The pointer on the timeline. A click seeks and picks; a drag selects a stretch, or moves an edge or an event.
// A pointer that moves fewer pixels than this has clicked.
const CLICK_PIXELS = 4;

// While a drag lasts: whose lane it is on, where the dragged bar would go, and that the lanes must stay still.
const drag = { spouse: null, preview: null, holdsLanes: false };

// The time of the frame under the pointer.
function timeUnder({ clientX }, track, shown) {
  const { left, width } = track.getBoundingClientRect();
  const time = shown.start + clamp((clientX - left) / width, 0, 1) * (shown.end - shown.start);
  return Math.round(time * STUDY.fps) / STUDY.fps;
}

// Follow a pointer that went down in `area`. `done` is told whether it was let go, rather than taken away.
function followPointer(area, down, move, done) {
  area.setPointerCapture(down.pointerId);
  area.onpointermove = move;
  area.onpointerup = area.onpointercancel = ({ type }) => {
    area.onpointermove = area.onpointerup = area.onpointercancel = null;
    done(type === "pointerup");
  };
}

function scrubOn(area, track, stretchShown) {
  area.onpointerdown = (down) => {
    if (!review.scene || down.button !== 0 || down.target.closest(".label")) return;
    const seek = (pointer) => player.seek(timeUnder(pointer, track, stretchShown()));
    drag.holdsLanes = area === $("ruler");
    seek(down);
    followPointer(area, down, seek, () => (drag.holdsLanes = false));
  };
}

function onLanePressed(down) {
  const lane = down.target.closest(".lane");
  if (!review.scene || !lane || down.button !== 0) return;
  const { spouse } = lane.dataset;
  if (down.target.closest(".label")) return review.update({ wanted: spouse, doubt: null });
  const { tracks } = review;
  const timeOf = (pointer) => timeUnder(pointer, $("ruler"), timeline.shown);
  const key = down.target.closest(".bar")?.key;
  const gesture = gestureFor(key, down.target.edge, spouse, timeOf(down));
  let dragged = false;
  const move = (pointer) => {
    dragged ||= Math.abs(pointer.clientX - down.clientX) >= CLICK_PIXELS;
    if (!dragged || review.tracks !== tracks) return;
    drag.holdsLanes = true;
    player.seek(timeOf(pointer));
    gesture.move(onFrame(timeOf(pointer)));
  };
  followPointer($("lanes"), down, move, (released) => {
    const { preview } = drag;
    Object.assign(drag, { spouse: null, preview: null, holdsLanes: false });
    if (released && review.tracks === tracks)
      dragged ? gesture.finish(preview) : clickLane(key, timeOf(down));
    render();
  });
}

function clickLane(key, time) {
  player.seek(time);
  review.pickedKey = key === SELECTION ? null : (key ?? null);
}

function gestureFor(key, edge, spouse, from) {
  if (key === SELECTION && edge)
    return selecting(review.stretch[edge === "start" ? "end" : "start"], review.spouse);
  const item = review.scene.itemOf(key);
  if (item && edge) return reshaping(item, (time) => edgeMoved(item, edge, time));
  if (item?.kind === "event" && key === review.pickedKey)
    return reshaping(item, (time) => shifted(item, time - from));
  return selecting(onFrame(from), spouse);
}

function selecting(start, spouse) {
  return {
    move(end) {
      drag.spouse = spouse;
      review.selection = { start, end };
      renderSelection();
    },
    // The person is chosen only now, since choosing may move the lanes.
    finish() {
      Object.assign(review, { wanted: spouse, pickedKey: null, selection: review.stretch });
      if (review.stretch)
        say(`Selected: ${placeOf({ spouse, ...review.stretch })}. Reject it, swap it or add an event.`);
    },
  };
}

function reshaping(item, timesAt) {
  const key = keyOf(item);
  return {
    move(time) {
      drag.preview = { key, ...timesAt(time) };
      say(sentence(whenOf(drag.preview)));
      timeline.render();
    },
    // A colleague may have lifted it meanwhile.
    finish({ start, end }) {
      const current = review.scene.itemOf(key);
      if (current) edit(current, { start, end });
    },
  };
}

// An edge stops a frame short of the other.
function edgeMoved({ start, end }, edge, time) {
  const frame = 1 / STUDY.fps;
  if (edge === "start")
    return { start: Math.max(Math.min(time, onFrame((end ?? player.duration) - frame)), 0), end };
  return { start, end: Math.max(time, onFrame(start + frame)) };
}

function shifted({ start, end }, by) {
  const within = clamp(by, -start, player.duration - end);
  return { start: onFrame(start + within), end: onFrame(end + within) };
}
