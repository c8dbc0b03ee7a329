// The most typical clips of each motion type. A clip is a stretch of its session's video, cropped to the head.
function setUpGallery() {
  const visible = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) {
      const video = target.querySelector("video");
      // Browsers allow few decoders at once, so only the clips in view hold one.
      if (isIntersecting) loop(video, target.dataset);
      else release(video);
    }
  });
  for (const clip of document.querySelectorAll(".clip")) {
    const { session, start } = clip.dataset;
    visible.observe(clip);
    clip.onclick = () => {
      showTab("review");
      openSession(Number(session), () => player.seek(Number(start)));
    };
  }
  const inputs = [...document.querySelectorAll(".type input")];
  for (const input of inputs) {
    input.value = notes.names[input.name] ?? "";
    input.oninput = () => {
      notes.names[input.name] = input.value;
      notes.save();
    };
  }
  $("download-names")?.addEventListener("click", () => {
    const rows = inputs.map((input) => ({ ...JSON.parse(input.dataset.labels), name: input.value }));
    downloadCsv("motion-types.csv", Object.keys(rows[0]), rows);
  });
}

function loop(video, clip) {
  const [from, to] = [Number(clip.start), Number(clip.end)];
  const rewind = () => {
    video.currentTime = from;
    start(video);
  };
  const watch = (_, { mediaTime }) => {
    if (mediaTime >= to) rewind();
    video.watching = video.requestVideoFrameCallback(watch);
  };
  Object.assign(video, { src: clip.file, muted: true, onended: rewind });
  video.cancelVideoFrameCallback(video.watching ?? 0);
  video.watching = video.requestVideoFrameCallback(watch);
  rewind();
}
