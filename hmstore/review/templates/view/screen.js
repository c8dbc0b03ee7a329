// One camera's video, with the tracking drawn over it.
const NO_VIDEO = STUDY.served
  ? "This video could not be prepared or played. The traces still work."
  : "This video is missing from the folder, or this browser cannot play H.264.";
// Seconds for which a slow camera's picture may stay on show.
const LONGEST_PICTURE = 0.2;

class CameraScreen {
  constructor(view) {
    this.view = view;
    this.node = copyOf("screen");
    this.video = this.node.querySelector("video");
    this.canvas = this.node.querySelector("canvas");
    // The time of the picture on show, and a time to seek once the present seek is over.
    this.shown = null;
    this.nextTime = null;
    this.canvas.onclick = () => player.play(!player.playing);
    this.video.onseeked = () => this.arrive();
    this.followPictures();
    this.load();
  }

  get ready() {
    return this.video.readyState >= HTMLMediaElement.HAVE_METADATA && !this.video.error;
  }

  load() {
    const [notice, words, progress] = [".notice", ".notice span", "progress"].map((part) =>
      this.node.querySelector(part),
    );
    this.video.addEventListener("preparing", ({ detail: done }) => {
      words.textContent = `Preparing the video: ${percent(done)}. The traces work meanwhile.`;
      Object.assign(progress, { hidden: false, value: done });
    });
    this.video.onloadedmetadata = () => {
      notice.hidden = true;
      this.seek(player.time);
      player.drive();
    };
    this.video.onerror = async () => {
      words.textContent = (await progressOf(this.view.file))?.problem ?? NO_VIDEO;
      [notice.hidden, progress.hidden] = [false, true];
    };
    loadVideo(this.video, this.view.file);
  }

  followPictures() {
    this.video.requestVideoFrameCallback((_, { mediaTime }) => {
      this.followPictures();
      this.show(mediaTime);
    });
  }

  show(time) {
    this.shown = time;
    this.redraw();
  }

  // A busy browser may not announce the picture that a seek brings, and another moment's boxes would stay.
  arrive() {
    const { currentTime } = this.video;
    if (this.shown === null || Math.abs(currentTime - this.shown) > LONGEST_PICTURE) this.show(currentTime);
    if (this.nextTime === null) player.drive();
    else this.seek(this.nextTime);
  }

  // A new seek would abort the one under way, and no picture would come for as long as someone scrubs.
  seek(time) {
    if (!this.ready) return;
    this.nextTime = this.video.seeking ? time : null;
    // The video's times are in whole milliseconds, whose rounding could show the frame before.
    if (this.nextTime === null) this.video.currentTime = time + 0.002;
  }

  redraw() {
    const sheet = surface(this.canvas);
    if (player.drawing && review.scene && this.shown !== null) drawOverlay(sheet, this.view, this.shown);
  }
}
