// A person's signal on a canvas, over the stretch `shown`. Where they are swapped, it comes from the other's track.
function drawGaps({ pen, width, height }, gaps, shown) {
  pen.fillStyle = GAP_COLOUR;
  for (const [start, end] of gaps) {
    const [left, right] = [start, end].map((time) => width * shareOf(time, shown));
    if (right > 0 && left < width) pen.fillRect(left, 0, Math.max(right - left, 1), height);
  }
}

function drawTrace(canvas, spouse, scale, shown) {
  const sheet = surface(canvas);
  drawGaps(sheet, review.scene.gapsOf(spouse, scale.name), shown);
  const pieces = review.scene
    .piecesOf(spouse, scale.name)
    .filter((piece) => piece.trace && overlap(piece, shown));
  for (const [column, channel] of scale.channels.entries()) {
    sheet.pen.strokeStyle = channelColour(channel);
    sheet.pen.beginPath();
    for (const piece of pieces) {
      const level = (frame) => (piece.trace.values(frame, column) - scale.low) / (scale.high - scale.low);
      traceLine(sheet, level, piece, shown);
    }
    sheet.pen.stroke();
  }
}

// Frames that share a pixel are drawn as their lowest and highest, which is quick and hides no spike.
function traceLine({ pen, width, height }, level, piece, shown) {
  const first = Math.ceil(Math.max(piece.start, shown.start) * STUDY.fps);
  const stop = Math.min(piece.end, shown.end) * STUDY.fps;
  const stride = Math.max(Math.floor(((shown.end - shown.start) * STUDY.fps) / width), 1);
  const y = (value) => 1 + (height - 2) * (1 - clamp(value, 0, 1));
  let joined = false;
  for (let frame = first; frame < stop; frame += stride) {
    let [low, high] = [Infinity, -Infinity];
    for (let each = frame; each < Math.min(frame + stride, stop); each++) {
      const value = level(each);
      if (value < low) low = value;
      if (value > high) high = value;
    }
    const x = width * shareOf(frame / STUDY.fps, shown);
    if (low <= high) pen[joined ? "lineTo" : "moveTo"](x, y(low));
    if (low < high) pen.lineTo(x, y(high));
    joined = low <= high;
  }
}
