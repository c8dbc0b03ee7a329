// Going through the doubtful stretches, and rejecting them.
// Seconds shown before a doubt or an event, and for which one still counts as "here" after its end.
const LEAD_IN = 0.5;
const LINGER = 2;

const isNear = ({ start, end }) => player.time >= start - 2 * LEAD_IN && player.time <= end + LINGER;

async function stepDoubt(step) {
  const { doubts } = review.scene;
  const last = review.doubt && isNear(review.doubt) ? review.doubt : null;
  // From the doubt last stepped to, go by rank: several may start together or lie within each other.
  const side = (doubt) =>
    last ? byDoubtOrder(doubt, last) : doubt.start >= inMilliseconds(player.time) ? 1 : -1;
  const doubt = step > 0 ? doubts.find((each) => side(each) > 0) : doubts.findLast((each) => side(each) < 0);
  if (doubt) return visitDoubt(doubt);
  if (step < 0) return say("This session has no earlier doubt.");
  const later = sessionList.beyond(review.entry, 1).find((entry) => entry.doubts);
  if (!later) say("No doubt is left further down the list.");
  else if (await openSession(later)) stepDoubt(1);
}

function visitDoubt(doubt) {
  const { doubts } = review.scene;
  player.seek(doubt.start - LEAD_IN);
  review.update({ doubt, wanted: review.spouse ? doubt.spouse : review.wanted });
  timeline.reveal(doubt.spouse);
  say(
    `Doubt ${doubts.indexOf(doubt) + 1} of ${doubts.length}: ${doubt.reason}, ${placeOf(inWholeMilliseconds(doubt))}.`,
  );
}

// The chosen person's doubt: the one just stepped to, or else the nearest to the playhead, and of those the shortest.
function doubtHere() {
  const near = review.scene.doubts.filter(
    (doubt) => isNear(doubt) && concerns({ spouse: review.spouse }, doubt.spouse),
  );
  const distance = ({ start, end }) => Math.max(start - player.time, player.time - end, 0);
  const [nearest] = near.toSorted((a, b) => distance(a) - distance(b) || a.end - a.start - (b.end - b.start));
  const visited = review.doubt && near.find((doubt) => byDoubtOrder(doubt, review.doubt) === 0);
  const hasMovedOn = visited && player.time > visited.end && distance(nearest) < distance(visited);
  return visited && !hasMovedOn ? visited : nearest;
}

function rejectDoubt() {
  const doubt = doubtHere();
  if (doubt) place(rejection({ ...inWholeMilliseconds(doubt), reason: doubt.reason }));
  else say(`No doubt${review.spouse && ` about ${review.spouse}`} is open here. N goes to the next.`);
}
