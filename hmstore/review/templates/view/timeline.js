// The lanes under the video: each person's traces and events, over a stretch that follows the playhead.
const ZOOMS = [2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600];
const TICKS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1800, 3600];
const TICK_PIXELS = 64;
// More traces than this would leave no room for the video.
const MOST_TRACES = 6;
const EVENT_ROWS = 3;
// When the playhead leaves the lanes, they move so that it is this far in.
const PLAYHEAD_SHARE = 0.2;

const timeline = {
  seconds: 30,
  start: 0,

  get shown() {
    const length = Math.min(this.seconds, player.duration);
    const start = clamp(this.start, 0, player.duration - length);
    return { start, end: Math.min(start + length, player.duration) };
  },

  zoom(step) {
    const length = Math.min(this.seconds, player.duration);
    const next = step > 0 ? ZOOMS.find((each) => each > length) : ZOOMS.findLast((each) => each < length);
    this.seconds = next ?? this.seconds;
    this.start = player.time - this.seconds / 2;
    this.render();
  },

  // With many people, the lanes scroll.
  reveal(spouse) {
    const own = [...$("lanes").children].filter((lane) => lane.dataset.spouse === spouse);
    for (const lane of own.reverse()) lane.scrollIntoView({ block: "nearest" });
  },

  // Called whenever the time has changed.
  follow() {
    const { start, end } = this.shown;
    if (!drag.holdsLanes && (player.time < start || player.time > end)) {
      this.start = player.time - PLAYHEAD_SHARE * this.seconds;
      this.render();
    }
    $("playhead").style.left = `${100 * clamp(shareOf(player.time, this.shown), 0, 1)}%`;
    $("overview-playhead").style.left = `${(100 * player.time) / player.duration}%`;
  },

  render() {
    const lanes = review.scene ? lanesShown() : [];
    patch(
      $("lanes"),
      lanes.map(({ layout }) => layout),
      laneNode,
    );
    if (!review.scene) return;
    const { shown } = this;
    for (const [n, { layout, bars }] of lanes.entries()) {
      const node = $("lanes").children[n];
      showBars(node.querySelector(".bars"), bars, shown);
      if (layout.trace) paintLane(node.querySelector("canvas"), layout, shown);
    }
    showRuler($("ruler"), shown);
    showBars($("window"), [{ ...shown, classes: "window" }], { start: 0, end: player.duration });
    this.follow();
  },
};

// Everyone's traces. If those are too many: each person's first, and all of the chosen person's.
function lanesShown() {
  const { people, spouses } = review.scene;
  const crowded = people.flatMap((person) => person.traces).length > MOST_TRACES;
  const events = Map.groupBy(eventsShown(), ({ spouse }) => (spouses.includes(spouse) ? spouse : ""));
  const eventLanes = (spouse, thin) =>
    events.has(spouse) ? [eventLane(spouse, events.get(spouse), thin)] : [];
  const own = people.flatMap(({ spouse, traces }) => {
    const thin = crowded && spouse !== review.spouse;
    const lanes = traces
      .slice(0, thin ? 1 : undefined)
      .map((trace, n) => traceLane(spouse, trace, n === 0, thin));
    return [...lanes, ...eventLanes(spouse, thin)];
  });
  return [...own, ...eventLanes("", false)];
}

function traceLane(spouse, { name, meaning, channels, range, low, high }, first, thin) {
  return {
    layout: { spouse, first, thin, trace: { name, meaning, channels, range, low, high } },
    bars: [...trackingBars(spouse, { worded: first }), ...selectionBars(spouse)],
  };
}

function eventLane(spouse, events, thin) {
  const bars = eventBars(events, thin ? 1 : EVENT_ROWS);
  const rows = 1 + bars.reduce((most, bar) => Math.max(most, bar.row), 0);
  return { layout: { spouse, first: !spouse, thin, rows }, bars: [...selectionBars(spouse), ...bars] };
}

function laneNode({ spouse, first, thin, trace, rows }) {
  const node = copyOf("lane");
  Object.assign(node.dataset, { spouse, shows: trace?.name ?? "events" });
  node.classList.add(trace ? "trace" : "events");
  node.classList.toggle("first", first);
  node.classList.toggle("thin", thin);
  node.style.setProperty("--person", personColour(spouse));
  node.style.setProperty("--rows", rows ?? 1);
  const label = node.querySelector(".label");
  if (!trace) {
    label.append(span("line", spouse ? "events" : "everyone's events"));
    return node;
  }
  const channels = trace.channels.filter((channel) => channel !== trace.name);
  const key = channels.flatMap((channel) => [" ", coloured(channel, channelColour(channel))]);
  label.title = `${spouse}, ${trace.name}: ${trace.meaning} (${trace.range})`;
  label.append(
    span("line", element("b", {}, personName(spouse)), ` ${trace.name}`),
    span("line range", trace.range, ...key),
  );
  return node;
}

// Painting is the slow part, and most changes leave the picture as it is.
function paintLane(canvas, { spouse, trace }, shown) {
  const { name, swaps } = review.scene;
  const { clientWidth, clientHeight } = canvas.parentElement;
  const picture = JSON.stringify([name, swaps.map(keyOf), shown, clientWidth, clientHeight]);
  if (picture !== canvas.picture) drawTrace(canvas, spouse, trace, shown);
  canvas.picture = picture;
}

function showRuler(ruler, shown) {
  const least = (TICK_PIXELS * (shown.end - shown.start)) / Math.max(ruler.clientWidth, TICK_PIXELS);
  const step = TICKS.find((each) => each >= least) ?? least;
  const ticks = [];
  for (let n = Math.ceil(shown.start / step); n * step < shown.end - least / 2; n++) {
    ticks.push({
      start: n * step,
      end: (n + 1) * step,
      classes: "tick",
      text: `${inMilliseconds(n * step)} s`,
    });
  }
  showBars(ruler, ticks, shown);
}
