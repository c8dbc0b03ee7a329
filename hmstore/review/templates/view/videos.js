// Giving video elements their files. The server makes a file when it is first asked for, and answers only then.
// A browser opens six connections to a server, so few videos may wait at once, or no mark could be saved meanwhile.
const MOST_WAITING = 2;
const PROGRESS_MS = 700;
const videoQueue = { queued: new Map(), waiting: new Set() };

function loadVideo(video, file) {
  video.onloadstart = () => watchProgress(video, file);
  for (const type of ["loadedmetadata", "error"])
    video.addEventListener(type, () => admitVideos(video), { once: true });
  videoQueue.queued.set(video, file);
  admitVideos();
}

function releaseVideo(video) {
  video.onerror = video.onloadstart = null;
  video.removeAttribute("src");
  video.load();
  videoQueue.queued.delete(video);
  admitVideos(video);
}

function admitVideos(finished) {
  const { queued, waiting } = videoQueue;
  waiting.delete(finished);
  for (const [video, file] of queued) {
    if (waiting.size >= MOST_WAITING) return;
    queued.delete(video);
    waiting.add(video);
    video.src = file;
  }
}

// While the server prepares a video, its element gets "preparing" events with the share that is done.
async function watchProgress(video, file) {
  const pause = () => new Promise((resolve) => setTimeout(resolve, PROGRESS_MS));
  const isWaiting = () => videoQueue.waiting.has(video);
  for (await pause(); isWaiting(); await pause()) {
    const answer = await progressOf(file);
    if (answer && isWaiting()) video.dispatchEvent(new CustomEvent("preparing", { detail: answer.done }));
  }
}

// `{done, problem}`, if a server can tell.
async function progressOf(file) {
  const response = STUDY.served && (await fetch(file.replace(/mp4$/, "progress")).catch(() => null));
  return response?.ok ? response.json() : null;
}

function startVideo(video) {
  // The promise is rejected whenever a pause comes before the first frame, which is no fault.
  video.play().catch(() => {});
}
