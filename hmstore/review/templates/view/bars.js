// Marks, doubts and events as bars on a lane.
const STATE_SIGNS = { unchecked: "", confirmed: "✓ ", deleted: "✕ ", added: "+ " };
const SELECTION = "selection";

const shareOf = (time, shown) => (time - shown.start) / (shown.end - shown.start);

// A bar is plain data: `{start, end, classes, text, title, key, row}`. One with a key can be picked and dragged.
function showBars(parent, bars, shown) {
  const placed = bars
    .map((bar) => (bar.key && bar.key === drag.preview?.key ? { ...bar, ...drag.preview } : bar))
    .filter((bar) => bar.start < shown.end && endOf(bar) >= shown.start)
    .map((bar) => ({
      ...bar,
      left: shareOf(Math.max(bar.start, shown.start), shown),
      right: shareOf(Math.min(endOf(bar), shown.end), shown),
      edges: [bar.start >= shown.start && "start", (bar.end ?? player.duration) <= shown.end && "end"],
      picked: Boolean(bar.key) && bar.key === review.pickedKey,
    }));
  patch(parent, placed, barNode);
}

function barNode({ classes, text = "", title = "", key, row, left, right, edges, picked }) {
  const node = element("div", { className: `bar ${classes}`, title, key }, span("text", text));
  node.classList.toggle("picked", picked);
  Object.assign(node.style, { left: `${100 * left}%`, width: `${100 * (right - left)}%` });
  if (row) node.style.setProperty("--row", row);
  if (key)
    node.append(...edges.filter(Boolean).map((edge) => element("i", { className: `edge ${edge}`, edge })));
  return node;
}

// Only a person's first lane spells out what their marks and doubts are.
function trackingBars(spouse, { worded }) {
  const { doubts, swaps, rejections } = review.scene;
  const marks = [...swaps, ...rejections]
    .filter((mark) => concerns(mark, spouse))
    .map((mark) => ({
      start: mark.start,
      end: mark.end,
      classes: `${mark.kind} ${ledger.batchOf(mark) ? "unsaved" : ""}`,
      text: worded ? (isSwap(mark) ? `⇄ ${exchanged(spouse, mark)}` : mark.reason) : "",
      title: sentence(describe(mark)),
      key: keyOf(mark),
    }));
  const own = doubts
    .filter((doubt) => worded && doubt.spouse === spouse)
    .map((doubt) => ({
      start: doubt.start,
      end: doubt.end,
      classes: `doubt ${review.doubt && byDoubtOrder(doubt, review.doubt) === 0 ? "visited" : ""}`,
      title: `Doubt: ${doubt.reason}, ${placeOf(inWholeMilliseconds(doubt))}.`,
    }));
  return [...marks, ...own];
}

function selectionBars(spouse) {
  const { stretch } = review;
  const isTheirs = stretch && concerns({ spouse: drag.spouse ?? review.spouse }, spouse);
  return isTheirs ? [{ ...stretch, classes: "selection", key: SELECTION }] : [];
}

// Events that overlap go on separate rows, up to a limit, so that any number of labels takes the same room.
function eventBars(events, mostRows) {
  const rowEnds = Array(mostRows).fill(-Infinity);
  return events.map((event) => {
    const free = rowEnds.findIndex((end) => end <= event.start);
    const row = free < 0 ? rowEnds.indexOf(Math.min(...rowEnds)) : free;
    rowEnds[row] = Math.max(rowEnds[row], endOf(event));
    const { start, end, state, source, label } = event;
    const classes = `event ${state} ${source === "coded" ? "coded" : ""}`;
    return {
      start,
      end,
      classes,
      text: STATE_SIGNS[state] + label,
      title: describeEvent(event),
      key: keyOf(event),
      row,
    };
  });
}
