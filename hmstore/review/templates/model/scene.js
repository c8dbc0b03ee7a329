// A session as its marks make it: who is who, which doubts are open, and what has become of each event.
class Scene {
  constructor(session, marks) {
    Object.assign(this, session);
    this.marks = marks;
    this.spouses = session.people.map((person) => person.spouse);
    this.swaps = marks.filter(isSwap);
    this.rejections = marks.filter((mark) => mark.kind === "rejected");
    this.doubts = this.openDoubts();
    this.events = this.judged(session.events);
    this.items = new Map(
      [...this.rejections, ...this.swaps, ...this.events].map((item) => [keyOf(item), item]),
    );
  }

  // The rejection, swap or event with this key.
  itemOf(key) {
    return this.items.get(key);
  }

  // The name that a tracked person has at a time.
  nameOf(tracked, time) {
    return this.swaps.filter((swap) => swap.start <= time && time < endOf(swap)).reduce(exchanged, tracked);
  }

  // The stretches that make up a person's trace, each with the trace that it is taken from, if there is one.
  piecesOf(spouse, traceName) {
    const whole = this.people.map((person) => {
      const trace = person.traces.find(({ name }) => name === traceName);
      return { spouse: person.spouse, start: 0, end: this.duration, trace };
    });
    return carriedByAll(whole, this.swaps).filter((piece) => piece.spouse === spouse);
  }

  gapsOf(spouse, traceName) {
    return this.piecesOf(spouse, traceName).flatMap(({ start, end, trace }) =>
      (trace?.gaps ?? [[start, end]])
        .map(([from, to]) => [Math.max(from, start), Math.min(to, end)])
        .filter(([from, to]) => from < to),
    );
  }

  // A doubt is settled once it is rejected or, if it is about a swap, swapped.
  openDoubts() {
    const tracked = this.people.flatMap(({ spouse, doubts }) =>
      doubts.map((doubt) => ({ ...doubt, spouse })),
    );
    const isOpen = (doubt) => {
      const answers =
        doubt.reason === "suspected swap" ? [...this.rejections, ...this.swaps] : this.rejections;
      return !isCovered(
        doubt,
        answers.filter((mark) => concerns(mark, doubt.spouse)),
      );
    };
    return carriedByAll(tracked, this.swaps).filter(isOpen).sort(byDoubtOrder);
  }

  // Each event has a `state`, the `verdict` that gave it that, and a `source` unless a reviewer added it.
  judged(found) {
    const events = new Map();
    const keyed = (event) => keyOf({ ...event, kind: "event", session: this.name });
    for (const event of found) {
      for (const piece of event.source === "coded" ? [event] : carriedByAll([event], this.swaps)) {
        events.set(keyed(piece), { ...piece, kind: "event", session: this.name, state: "unchecked" });
      }
    }
    for (const verdict of this.marks.filter(isVerdict).sort((a, b) => (a.at < b.at ? -1 : 1))) {
      const source = events.get(keyed(verdict))?.source;
      const state = verdict.kind === "no event" ? "deleted" : source ? "confirmed" : "added";
      events.set(keyed(verdict), { ...markOf(verdict), kind: "event", source, state, verdict });
    }
    const verdicts = Map.groupBy(this.marks.filter(isVerdict), ({ label }) => label);
    const isOverruled = (event) =>
      isDetected(event) && !event.verdict && verdicts.get(event.label)?.some((mark) => isAbout(mark, event));
    return [...events.values()].filter((event) => !isOverruled(event)).sort(byTime);
  }
}

const isDetected = (event) => Boolean(event.source) && event.source !== "coded";

// As in the store, a verdict also holds for a detection with which it shares half of the shorter.
function isAbout(verdict, event) {
  const shared = Math.min(verdict.end, event.end) - Math.max(verdict.start, event.start);
  const shorter = Math.min(verdict.end - verdict.start, event.end - event.start);
  return concerns(verdict, event.spouse) && shared >= shorter / 2;
}

const byDoubtOrder = (a, b) =>
  byTime(a, b) || a.spouse.localeCompare(b.spouse) || a.reason.localeCompare(b.reason);

// Whether marks leave no whole frame of a stretch out.
function isCovered(stretch, marks) {
  const slack = 0.5 / STUDY.fps;
  let reached = stretch.start;
  for (const mark of marks.toSorted(byTime)) {
    if (mark.start <= reached + slack) reached = Math.max(reached, endOf(mark));
  }
  return reached > stretch.start && reached >= stretch.end - slack;
}
