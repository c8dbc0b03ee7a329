// The motion types, each with its name and its most typical clips. A clip is a stretch of a video, cropped to the head.
const gallery = { loaded: false, types: [] };

// Browsers allow few decoders at once, so only the clips in view hold one.
const clipsInView = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    if (isIntersecting) loopClip(target.querySelector("video"), target.clip);
    else releaseVideo(target.querySelector("video"));
  }
});

async function openGallery() {
  if (gallery.loaded) return;
  $("gallery-problem").textContent = "Finding the most typical clips…";
  await runScript("data/gallery.js");
  if (!gallery.loaded) $("gallery-problem").textContent = "The motion types could not be loaded.";
}

// The gallery's script calls this.
function galleryLoaded({ types, problem }) {
  Object.assign(gallery, { loaded: true, types });
  $("gallery-problem").replaceChildren(...withCode(problem));
  $("gallery-intro").hidden = !types.length;
  $("types").replaceChildren(...types.map(typeNode));
  renderNames();
}

function typeNode(type) {
  const node = copyOf("type");
  node.querySelector("h2").textContent = type.title;
  node.querySelector(".share").textContent = `${type.share} of the store's windows`;
  const onchange = ({ target }) => nameType(type, target.value.trim());
  Object.assign(node.querySelector("input"), { ariaLabel: `Name of ${type.title}`, onchange });
  drawCentroid(node.querySelector(".centroid"), type.centroid);
  const none = element("p", { className: "detail" }, "No video in this review shows this type.");
  node.querySelector(".clips").append(...(type.clips.length ? type.clips.map(clipNode) : [none]));
  return node;
}

const nameMark = (type) => ledger.find({ kind: "name", session: "", type: type.key });

function nameType(type, label) {
  const old = nameMark(type);
  if (label === (old?.label ?? "")) return;
  ledger.change([
    ...(old ? [lift(old)] : []),
    ...(label ? [put({ kind: "name", type: type.key, label })] : []),
  ]);
  say(label ? `${type.title} is named “${label}”.` : `${type.title} has no name now.`);
}

function renderNames() {
  for (const [n, type] of gallery.types.entries()) {
    const [node, mark] = [$("types").children[n], nameMark(type)];
    fill(node.querySelector("input"), mark?.label);
    node.querySelector(".signature").replaceChildren(mark ? signature(mark) : "");
  }
  for (const direction of ["undo", "redo"])
    $(`${direction}-name`).disabled = !ledger.stepsOf("")[direction].length;
}

// The curves come on a square of side 100, which the template's inner picture stretches.
function drawCentroid(chart, { all, own, ticks, low, high }) {
  const add = (parent, tag, attributes, text = "") => {
    const node = parent.appendChild(document.createElementNS(chart.namespaceURI, tag));
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    node.textContent = text;
  };
  const plot = chart.querySelector("svg");
  const [left, width] = ["x", "width"].map((name) => Number(plot.getAttribute(name)));
  for (const points of all) add(plot, "polyline", { points });
  for (const [n, [name, points]] of own.entries()) {
    add(plot, "polyline", { points, class: `own line-${n}` });
    add(chart, "text", { x: 150 + 40 * n, y: 12, class: `line-${n}` }, name);
  }
  for (const [hertz, across] of ticks)
    add(chart, "text", { x: left + (width * across) / 100, y: 165 }, hertz);
  chart.querySelector(".high").textContent = high;
  chart.querySelector(".low").textContent = low;
}

function clipNode(clip) {
  const node = Object.assign(copyOf("clip"), { clip, title: clip.session, onclick: () => openClip(clip) });
  const [video, notice] = [node.querySelector("video"), node.querySelector(".notice")];
  video.style.cssText = clip.crop;
  video.addEventListener(
    "preparing",
    ({ detail: done }) => (notice.textContent = `Preparing: ${percent(done)}`),
  );
  video.addEventListener("loadeddata", () => (notice.textContent = ""));
  video.addEventListener("error", () => (notice.textContent = "No video"));
  node.querySelector(".name").textContent = clip.session;
  node.querySelector(".detail").textContent = placeOf(inWholeMilliseconds(clip));
  clipsInView.observe(node);
  return node;
}

function loopClip(video, clip) {
  const rewind = () => {
    video.currentTime = clip.start;
    startVideo(video);
  };
  const watch = (_, { mediaTime }) => {
    if (mediaTime >= clip.end) rewind();
    video.watching = video.requestVideoFrameCallback(watch);
  };
  Object.assign(video, { muted: true, onloadedmetadata: rewind, onended: rewind });
  video.cancelVideoFrameCallback(video.watching ?? 0);
  video.watching = video.requestVideoFrameCallback(watch);
  loadVideo(video, clip.file);
}

async function openClip(clip) {
  showTab("review");
  if (!(await openSession(ENTRIES.get(clip.session)))) return;
  const { spouse, start, end } = inWholeMilliseconds(clip);
  player.seek(clip.start);
  review.update({ wanted: spouse, selection: { start, end } });
  timeline.reveal(spouse);
  say(`The clip is selected: ${placeOf({ spouse, start, end })}.`);
}
