// Loading a session's tracks. They are as tracked: no mark changes them.
const loading = { name: null, deliver: null };

// A page that is opened from disk may not fetch files, but it may run scripts.
function runScript(src) {
  return new Promise((resolve) => {
    const script = element("script", { src });
    script.onload = script.onerror = () => resolve(script.remove());
    document.head.append(script);
  });
}

// Gives null if the data cannot be had. Once another session has been asked for, it never answers.
function loadSession({ name, data }) {
  return new Promise((deliver) => {
    Object.assign(loading, { name, deliver });
    runScript(data).then(() => loading.deliver === deliver && deliver(null));
  });
}

// Each session's script calls this.
function sessionLoaded(session) {
  if (session.name !== loading.name) return;
  for (const person of session.people) {
    for (const key of ["box", "axes", "points"]) person[key] &&= unpack(person[key]);
    for (const trace of person.traces) trace.values = unpack(trace.values);
  }
  const isCoded = (event) => event.source === "coded";
  // A detection is known by its frames, which its times in whole milliseconds still hold.
  session.events = session.events.map((event) =>
    isCoded(event) ? event : { ...event, ...inWholeMilliseconds(event) },
  );
  CODED.set(session.name, session.events.filter(isCoded));
  loading.deliver(session);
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
