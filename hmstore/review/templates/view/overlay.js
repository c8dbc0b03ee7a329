// Each head's box, name, points and axes, over the video.
const POINTS = 49;
const TAG_HEIGHT = 18;

function drawOverlay({ pen, width, height }, view, time) {
  const { scene } = review;
  // The video is letterboxed, and each of its parts has its own size in the tracker's pixels.
  const fit = Math.min(width / view.width, height / view.height);
  const part = view.parts.findLast(({ offset }) => offset <= time + 1e-3) ?? view.parts[0];
  const [w, h] = [fit * view.width, fit * view.height];
  const picture = { x: (width - w) / 2, y: (height - h) / 2, w, h };
  const [scaleX, scaleY] = [w / part.width, h / part.height];
  const frame = Math.round(time * STUDY.fps);
  const moment = { start: frame / STUDY.fps, end: frame / STUDY.fps + 1e-9 };
  pen.rect(picture.x, picture.y, w, h);
  pen.clip();
  for (const person of scene.people) {
    if (!view.spouses.includes(person.spouse) || !person.box) continue;
    const [x0, y0, x1, y1] = [0, 1, 2, 3].map((edge) => person.box(frame, edge));
    const [x, y] = [picture.x + x0 * scaleX, picture.y + y0 * scaleY];
    const box = { x, y, w: (x1 - x0) * scaleX, h: (y1 - y0) * scaleY };
    if (!(box.w > 0)) continue;
    const name = scene.nameOf(person.spouse, moment.start);
    const rejected = scene.rejections.some((mark) => concerns(mark, name) && overlap(mark, moment));
    pen.strokeStyle = pen.fillStyle = personColour(name);
    drawBox(pen, box, rejected);
    drawPoints(pen, person, frame, box);
    drawTag(pen, rejected ? `${name}, rejected` : name, box, picture);
    drawAxes(pen, person, frame, box);
  }
}

function drawBox(pen, { x, y, w, h }, dashed) {
  pen.lineWidth = 2;
  pen.setLineDash(dashed ? [5, 5] : []);
  pen.strokeRect(x, y, w, h);
  pen.setLineDash([]);
}

// Points and axes are packed in sides of the box, from its centre.
const inBox = ({ x, y, w, h }, points, frame, n) => [
  x + w * (0.5 + points(frame, 2 * n)),
  y + h * (0.5 + points(frame, 2 * n + 1)),
];

function drawPoints(pen, { points }, frame, box) {
  if (!points) return;
  const dot = clamp(box.w / 110, 1, 2.5);
  pen.beginPath();
  for (let n = 0; n < POINTS; n++) {
    const [x, y] = inBox(box, points, frame, n);
    pen.moveTo(x + dot, y);
    pen.arc(x, y, dot, 0, 2 * Math.PI);
  }
  // A dark rim keeps the points visible on any skin.
  pen.strokeStyle = "#000A";
  pen.stroke();
  pen.fill();
}

// Above the box, but never out of the picture.
function drawTag(pen, text, box, picture) {
  Object.assign(pen, { font: "12px system-ui, sans-serif", textBaseline: "middle" });
  const width = pen.measureText(text).width + 12;
  const x = clamp(box.x - 1, picture.x, picture.x + picture.w - width);
  const y = Math.max(box.y - TAG_HEIGHT, picture.y);
  pen.fillRect(x, y, width, TAG_HEIGHT);
  pen.fillStyle = "#111";
  pen.fillText(text, x + 6, y + TAG_HEIGHT / 2);
}

function drawAxes(pen, { axes }, frame, box) {
  if (!axes) return;
  for (const [n, angle] of ["pitch", "yaw", "roll"].entries()) {
    pen.strokeStyle = channelColour(angle);
    pen.beginPath();
    pen.moveTo(box.x + box.w / 2, box.y + box.h / 2);
    pen.lineTo(...inBox(box, axes, frame, n));
    pen.stroke();
  }
}
