// Two canvases under the video: traces near the playhead, and a coverage strip of the whole session.
const GUTTER = 160;
const TRACE_SECONDS = 30;
const RULER = 20;
// Heights in pixels: a trace's lane, and one with a single line of text; a coverage strip, and a thin one.
const LANE = 44;
const THIN_LANE = 22;
const STRIP = 20;
const THIN_STRIP = 15;
// More lanes than this would leave no room for the video.
const MOST_LANES = 6;
const SHADES = { gap: "#30353C", doubt: "#F0E442", marked: "#E0301E", excluded: "#8A8F98" };

function traceSpan() {
  const length = Math.min(TRACE_SECONDS, player.session.duration);
  const from = clamp(player.time - length / 2, 0, player.session.duration - length);
  return [from, from + length];
}

const wholeSpan = () => [0, player.session.duration];

function ruled(canvas, [from, to]) {
  const { pen, width, height } = surface(canvas);
  const x = (time) => GUTTER + ((clamp(time, from, to) - from) / (to - from)) * (width - GUTTER - 1);
  const step = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800].find((s) => x(from + s) - GUTTER > 70) ?? 3600;
  pen.fillStyle = "#9AA0A6";
  for (let time = Math.ceil(from / step) * step; time <= to; time += step) {
    pen.fillRect(x(time), height - RULER, 1, 8);
    if (x(time) < width - 40) pen.fillText(clock(time, 0), x(time) + 4, height - RULER / 2);
  }
  const shade = (colour, start, end, top, tall) => {
    if (end <= from || start >= to) return;
    pen.fillStyle = colour;
    pen.fillRect(x(start), top, Math.max(x(end) - x(start), 1), tall);
  };
  return { pen, x, shade, width, height: height - RULER };
}

// Everyone's traces. If those are too many: the chosen person's, or else each person's first.
function lanesShown() {
  const { people } = player.session;
  const all = people.flatMap((person) => person.traces.map((trace) => [person, trace]));
  if (all.length <= MOST_LANES) return all;
  const chosen = all.filter(([person]) => person.spouse === review.spouse);
  return chosen.length ? chosen : people.map((person) => [person, person.traces[0]]);
}

// The heights hold for the whole session, so that choosing a person does not move the video.
function sizeTimeline({ people }) {
  const lanes = people.flatMap((person) => person.traces).length;
  const crowded = lanes > MOST_LANES;
  const height = crowded ? Math.max(4 * LANE, people.length * THIN_LANE) : lanes * LANE;
  $("traces").style.height = `${RULER + height}px`;
  $("strips").style.height = `${RULER + people.length * (crowded ? THIN_STRIP : STRIP)}px`;
}

function drawTraces(pending) {
  const span = traceSpan();
  const sheet = ruled($("traces"), span);
  const lanes = lanesShown();
  const tall = sheet.height / lanes.length;
  for (const [n, [person, trace]] of lanes.entries()) {
    const top = n * tall;
    sheet.shade("#0E1013", ...span, top, tall - 3);
    for (const [start, end] of trace.gaps) sheet.shade(SHADES.gap, start, end, top, tall - 3);
    if (trace === person.traces[0]) drawDoubts(sheet, person, top);
    drawLaneLabel(sheet.pen, person, trace, top + tall / 2, tall >= 0.75 * LANE);
    drawLines(sheet, trace, span, top, tall - 3);
    drawRejections(sheet, person, pending, top, tall - 3, "60");
  }
  drawPlayhead(sheet);
}

function drawLaneLabel(pen, person, trace, middle, roomy) {
  const line = roomy ? middle - 9 : middle - 1;
  pen.fillStyle = personColour(person.spouse);
  pen.fillText(person.spouse, 0, line, 58);
  let left = 64;
  for (const channel of trace.channels) {
    pen.fillStyle = CHANNEL_COLOURS[channel] ?? INK;
    pen.fillText(channel, left, line, GUTTER - left - 4);
    left += pen.measureText(channel).width + 5;
  }
  pen.fillStyle = "#9AA0A6";
  if (roomy) pen.fillText(trace.range, 0, middle + 6, GUTTER - 8);
}

function drawLines({ pen, x }, trace, [from, to], top, tall) {
  pen.lineWidth = 1;
  for (const [column, channel] of trace.channels.entries()) {
    pen.strokeStyle = CHANNEL_COLOURS[channel] ?? INK;
    pen.beginPath();
    let joined = false;
    for (let frame = Math.ceil(from * STUDY.fps); frame <= to * STUDY.fps; frame++) {
      const level = (trace.values(frame, column) - trace.low) / (trace.high - trace.low);
      pen[joined ? "lineTo" : "moveTo"](x(frame / STUDY.fps), top + 1 + (tall - 2) * (1 - clamp(level, 0, 1)));
      joined = !Number.isNaN(level);
    }
    pen.stroke();
  }
}

function drawStrips(pending) {
  const sheet = ruled($("strips"), wholeSpan());
  const tall = sheet.height / player.session.people.length;
  for (const [n, person] of player.session.people.entries()) {
    const top = n * tall;
    sheet.shade(personColour(person.spouse), ...wholeSpan(), top + 5, tall - 7);
    for (const [start, end] of person.traces[0].gaps) sheet.shade("#30353C", start, end, top + 5, tall - 7);
    sheet.pen.fillStyle = personColour(person.spouse);
    sheet.pen.fillText(person.spouse, 0, top + tall / 2 + 1, 58);
    sheet.pen.fillStyle = INK;
    sheet.pen.fillText(`${percent(person.coverage)} tracked`, 64, top + tall / 2 + 1, GUTTER - 68);
    drawRejections(sheet, person, pending, top + 5, tall - 7, "FF");
    drawDoubts(sheet, person, top);
  }
  drawPlayhead(sheet);
}

function drawDoubts({ shade }, person, top) {
  for (const { start, end } of person.doubts) shade(SHADES.doubt, start, end, top, 3);
}

function drawRejections({ shade }, person, pending, top, tall, opacity) {
  const { name, duration } = player.session;
  for (const [start, end] of person.excluded) shade(SHADES.excluded + opacity, start, end, top, tall);
  for (const mark of [...notes.of(name), ...(pending ? [pending] : [])]) {
    if (mark.spouse && mark.spouse !== person.spouse) continue;
    shade(SHADES.marked + (mark === pending ? "40" : opacity), mark.start ?? 0, mark.end ?? duration, top, tall);
  }
}

function drawPlayhead({ pen, x, height }) {
  pen.fillStyle = "#fff";
  pen.fillRect(x(player.time) - 1, 0, 2, height);
}

function seekOnPointer(canvas, span) {
  canvas.onpointerdown = (down) => {
    if (!player.session || down.offsetX < GUTTER) return;
    // The span is held for the whole drag, since seeking moves it.
    const [from, to] = span();
    const seek = ({ offsetX }) =>
      player.seek(from + ((offsetX - GUTTER) / (canvas.clientWidth - GUTTER - 1)) * (to - from));
    canvas.setPointerCapture(down.pointerId);
    canvas.onpointermove = seek;
    seek(down);
  };
  canvas.onlostpointercapture = () => (canvas.onpointermove = null);
}
