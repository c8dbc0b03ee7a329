// The session's clock, which its videos follow. It also runs without them.
const SPEEDS = [0.25, 0.5, 1, 2, 4, 6, 10];
// Seconds by which a second camera may drift from the first, at normal speed.
const DRIFT = 0.15;

const player = {
  screens: [],
  duration: 0,
  time: 0,
  speed: 1,
  playing: false,
  // Whether playing stopped only because the session ended or was left, so that the next one should play on.
  ranOut: false,
  muted: preferences.get("muted") ?? false,
  drawing: true,

  open({ views, duration }) {
    this.duration = duration;
    this.screens = views.map((view) => new CameraScreen(view));
    $("screens").replaceChildren(...this.screens.map((screen) => screen.node));
    this.play(this.ranOut);
  },

  close() {
    for (const { video } of this.screens) releaseVideo(video);
    $("screens").replaceChildren();
    Object.assign(this, { screens: [], time: 0, ranOut: this.ranOut || this.playing, playing: false });
  },

  play(playing) {
    if (playing && this.time >= this.duration) this.seek(0);
    Object.assign(this, { playing, ranOut: false });
    this.drive();
  },

  // Only one camera is heard, since two would echo.
  drive() {
    const heard = this.screens.find((screen) => screen.view.sound);
    for (const screen of this.screens) {
      Object.assign(screen.video, { playbackRate: this.speed, muted: this.muted || screen !== heard });
      // Playing a video that has ended would start it anew.
      if (this.playing && screen.ready && !screen.video.ended) startVideo(screen.video);
      else screen.video.pause();
    }
    $("play").textContent = this.playing ? "Pause" : "Play";
    $("speed").value = this.speed;
    Object.assign($("mute"), { textContent: this.muted ? "Unmute" : "Mute", hidden: !heard });
    Object.assign($("drawing"), { ariaPressed: this.drawing, hidden: !this.screens.length });
  },

  setSpeed(speed) {
    this.speed = speed;
    this.drive();
  },

  changeSpeed(step) {
    this.setSpeed(SPEEDS[clamp(SPEEDS.indexOf(this.speed) + step, 0, SPEEDS.length - 1)]);
  },

  toggleSound() {
    this.muted = !this.muted;
    preferences.set("muted", this.muted);
    this.drive();
  },

  toggleDrawing() {
    this.drawing = !this.drawing;
    this.drive();
    this.redraw();
  },

  seek(time) {
    this.ranOut = false;
    this.time = clamp(time, 0, this.duration);
    for (const screen of this.screens) screen.seek(this.time);
  },

  stepFrame(step) {
    this.play(false);
    this.seek((Math.round(this.time * STUDY.fps) + step) / STUDY.fps);
  },

  advance(elapsed) {
    const [leader, ...followers] = this.screens.filter((screen) => screen.ready);
    if (leader?.video.seeking) return;
    this.time = leader && !leader.video.paused ? leader.video.currentTime : this.time + elapsed * this.speed;
    for (const screen of followers) {
      const drifted = Math.abs(screen.video.currentTime - this.time) > DRIFT * this.speed;
      if (drifted && !screen.video.seeking) screen.seek(this.time);
    }
    if (this.time >= this.duration) {
      this.time = this.duration;
      this.play(false);
      this.ranOut = true;
    }
  },

  redraw() {
    for (const screen of this.screens) screen.redraw();
  },
};
