// The videos of one session, on one clock. Each video's own time is the session's.
const player = {
  session: null,
  videos: [],
  time: 0,
  speed: 1,
  playing: false,
  // Whether playing stopped only because the session ended, so that the next one should play on.
  ranOut: false,
  overlay: true,

  open(session) {
    for (const video of this.videos) release(video);
    this.session = session;
    this.videos = [];
    this.time = 0;
    $("stage").replaceChildren(...session.views.map((view) => this.mount(view)));
    if (session.problem) $("stage").append(element("p", { className: "absent" }, session.problem));
    $("stage").classList.toggle("empty", !session.views.length);
    this.play(this.playing || this.ranOut);
  },

  mount(view) {
    const video = element("video", { src: view.file, muted: true, playsInline: true, preload: "auto" });
    const canvas = element("canvas", { onclick: () => this.play(!this.playing) });
    const session = this.session;
    let shown = 0;
    video.redraw = () => drawOverlay(canvas, session, view, shown);
    const follow = (_, { mediaTime }) => {
      shown = mediaTime;
      video.redraw();
      video.requestVideoFrameCallback(follow);
    };
    video.requestVideoFrameCallback(follow);
    video.onerror = () => {
      this.videos = this.videos.filter((other) => other !== video);
      say("A video is missing from this folder, or this browser cannot play H.264.");
    };
    this.videos.push(video);
    return element("div", { className: "view" }, video, canvas);
  },

  play(playing) {
    if (playing && this.time >= this.session.duration) this.seek(0);
    this.playing = playing;
    this.ranOut = false;
    for (const video of this.videos) {
      video.playbackRate = this.speed;
      if (playing) start(video);
      else video.pause();
    }
    $("play").textContent = playing ? "Pause" : "Play";
  },

  setSpeed(speed) {
    this.speed = $("speed").value = speed;
    this.play(this.playing);
  },

  seek(time) {
    this.ranOut = false;
    this.time = clamp(time, 0, this.session.duration);
    // The videos' times are in whole milliseconds, whose rounding could show the frame before.
    for (const video of this.videos) video.currentTime = this.time + 0.001;
  },

  advance(elapsed) {
    const [leader, ...followers] = this.videos;
    this.time = leader ? leader.currentTime : this.time + elapsed * this.speed;
    for (const video of followers) {
      const drifted = Math.abs(video.currentTime - this.time) > 0.15 * this.speed;
      if (drifted && !video.seeking) video.currentTime = this.time;
    }
    if (this.time >= this.session.duration || leader?.ended) {
      this.time = this.session.duration;
      this.play(false);
      this.ranOut = true;
    }
  },

  redraw() {
    for (const video of this.videos) video.redraw();
  },
};

function start(video) {
  // The promise is rejected whenever a pause comes before the first frame, which is no fault.
  video.play().catch(() => {});
}

function release(video) {
  video.onerror = null;
  video.removeAttribute("src");
  video.load();
}

function drawOverlay(canvas, session, view, time) {
  const { pen, width, height } = surface(canvas);
  if (!player.overlay) return;
  // The video is letterboxed, and each of its parts has its own size in the tracker's pixels.
  const fit = Math.min(width / view.width, height / view.height);
  const part = view.parts.findLast((part) => part.offset <= time + 1e-3) ?? view.parts[0];
  const [left, top] = [(width - fit * view.width) / 2, (height - fit * view.height) / 2];
  const [scaleX, scaleY] = [(fit * view.width) / part.width, (fit * view.height) / part.height];
  const frame = Math.round(time * STUDY.fps);
  pen.rect(left, top, fit * view.width, fit * view.height);
  pen.clip();
  for (const person of session.people) {
    if (!view.spouses.includes(person.spouse) || !person.box) continue;
    const [x0, y0, x1, y1] = [0, 1, 2, 3].map((edge) => person.box(frame, edge));
    const box = { x: left + x0 * scaleX, y: top + y0 * scaleY, w: (x1 - x0) * scaleX, h: (y1 - y0) * scaleY };
    if (box.w > 0) drawHead(pen, person, frame, box, top);
  }
}

function drawHead(pen, person, frame, { x, y, w, h }, ceiling) {
  const [centreX, centreY] = [x + w / 2, y + h / 2];
  const at = (points, n) => [centreX + w * points(frame, 2 * n), centreY + h * points(frame, 2 * n + 1)];
  pen.strokeStyle = pen.fillStyle = personColour(person.spouse);
  pen.lineWidth = 2;
  pen.strokeRect(x, y, w, h);
  const dot = clamp(w / 110, 1, 2.5);
  pen.beginPath();
  for (let n = 0; person.points && n < 49; n++) {
    const [pointX, pointY] = at(person.points, n);
    pen.moveTo(pointX + dot, pointY);
    pen.arc(pointX, pointY, dot, 0, 2 * Math.PI);
  }
  // A dark rim keeps the points visible on any skin.
  pen.strokeStyle = "#000A";
  pen.stroke();
  pen.fill();
  const labelTop = Math.max(y - 18, ceiling);
  pen.fillRect(x - 1, labelTop, pen.measureText(person.spouse).width + 12, 18);
  pen.fillStyle = "#111";
  pen.fillText(person.spouse, x + 5, labelTop + 9);
  for (const [n, angle] of person.axes ? ["pitch", "yaw", "roll"].entries() : []) {
    pen.strokeStyle = CHANNEL_COLOURS[angle] ?? INK;
    pen.beginPath();
    pen.moveTo(centreX, centreY);
    pen.lineTo(...at(person.axes, n));
    pen.stroke();
  }
}
