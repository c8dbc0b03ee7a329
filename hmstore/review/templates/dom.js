const $ = (id) => document.getElementById(id);
const PERSON_COLOURS = ["#56B4E9", "#E69F00", "#F0E442", "#CC79A7", "#2BC79A", "#FF7F6B", "#C3B1FF", "#D9DDE3"];
const CHANNEL_COLOURS = { pitch: "#A18BFF", y: "#A18BFF", yaw: "#9BE564", x: "#9BE564" };
const INK = "#E8EAED";

// A role has one colour throughout, unless the store has too many roles: then those of a session differ.
function personColour(spouse) {
  const few = STUDY.spouses.length <= PERSON_COLOURS.length;
  const roles = few ? STUDY.spouses : player.session.people.map((person) => person.spouse);
  return PERSON_COLOURS[roles.indexOf(spouse) % PERSON_COLOURS.length];
}

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const percent = (share) => `${Math.floor(share * 100 + 1e-6)}%`;

// Children are added as nodes or text, never as markup.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function clock(seconds, digits = 1) {
  const rounded = Number(seconds.toFixed(digits));
  return `${Math.floor(rounded / 60)}:${(rounded % 60).toFixed(digits).padStart(digits ? 3 + digits : 2, "0")}`;
}

function say(message) {
  $("status").textContent = message;
}

// A cleared canvas to draw on in CSS pixels, sharp on any screen.
function surface(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "12px system-ui, sans-serif";
  pen.textBaseline = "middle";
  return { pen, width, height };
}

// An array of (frame, column) that was packed as scaled integers, the lowest of which means missing.
function unpack({ data, bytes, scale, columns }) {
  const text = atob(data);
  const raw = new Uint8Array(text.length);
  for (let n = 0; n < text.length; n++) raw[n] = text.charCodeAt(n);
  const values = bytes === 1 ? new Int8Array(raw.buffer) : new Int16Array(raw.buffer);
  const missing = -(2 ** (8 * bytes - 1));
  return (frame, column) => {
    const value = values[frame * columns + column];
    return value === missing ? NaN : value * scale;
  };
}
