// Red, yellow and violet are kept for rejections, doubts and swaps.
const PERSON_COLOURS = [
  "#56B4E9",
  "#F0A830",
  "#2BC79A",
  "#F29BC8",
  "#D9DDE3",
  "#B5D96A",
  "#7FE3E8",
  "#D2A679",
];
const CHANNEL_COLOURS = { pitch: "#B3A2FF", y: "#B3A2FF", yaw: "#9BE564", x: "#9BE564" };
const INK = "#E8EAED";
const GAP_COLOUR = "#3A4048";

const channelColour = (channel) => CHANNEL_COLOURS[channel] ?? INK;

// A role has one colour throughout, unless the store has too many roles: then those of a session differ.
function personColour(spouse) {
  const roles = STUDY.spouses.length <= PERSON_COLOURS.length ? STUDY.spouses : (review.scene?.spouses ?? []);
  return PERSON_COLOURS[roles.indexOf(spouse) % PERSON_COLOURS.length] ?? INK;
}

function coloured(text, colour) {
  const node = span("", text);
  node.style.color = colour;
  return node;
}

const personName = (spouse) => coloured(spouse || "everyone", personColour(spouse));
