// A strip for each person over the whole session: where they are tracked, doubted, swapped and rejected.
// More people than this get thin strips, which their colours tell apart.
const MOST_NAMED_STRIPS = 4;

function renderOverview() {
  const { scene } = review;
  const strips = (scene?.people ?? []).map(({ spouse, traces }) => {
    const gaps = scene.gapsOf(spouse, traces[0].name);
    const missing = gaps.reduce((sum, [start, end]) => sum + end - start, 0);
    return { spouse, gaps, coverage: percent(Math.max(1 - missing / scene.duration + 1e-4, 0)) };
  });
  $("overview").classList.toggle("crowded", strips.length > MOST_NAMED_STRIPS);
  patch(
    $("strips"),
    strips.map(({ spouse, coverage }) => ({ spouse, coverage })),
    stripNode,
  );
  for (const [n, { spouse, gaps }] of strips.entries()) {
    const [node, whole] = [$("strips").children[n], { start: 0, end: scene.duration }];
    const bars = trackingBars(spouse, { worded: true }).map(({ start, end, classes }) => ({
      start,
      end,
      classes,
    }));
    drawGaps(surface(node.querySelector("canvas")), gaps, whole);
    showBars(node.querySelector(".bars"), bars, whole);
  }
}

function stripNode({ spouse, coverage }) {
  const node = copyOf("lane");
  node.title = `${spouse} is tracked in ${coverage} of the session`;
  node.style.setProperty("--person", personColour(spouse));
  node.querySelector(".label").append(span("line", personName(spouse), ` ${coverage} tracked`));
  return node;
}
