// Everything that a reviewer can do, by a key or by a button whose `data-do` names it.
// `marks` commands happen once, however long the key is held and however often the button is clicked in one go.
// All need a loaded session, unless they work `anywhere`.
const COMMANDS = {
  play: { keys: [" "], run: () => player.play(!player.playing) },
  faster: { keys: ["arrowup"], run: () => player.changeSpeed(1) },
  slower: { keys: ["arrowdown"], run: () => player.changeSpeed(-1) },
  back: { keys: ["arrowleft"], run: () => player.seek(player.time - 1) },
  forward: { keys: ["arrowright"], run: () => player.seek(player.time + 1) },
  "far-back": { keys: ["shift+arrowleft"], run: () => player.seek(player.time - 10) },
  "far-forward": { keys: ["shift+arrowright"], run: () => player.seek(player.time + 10) },
  "previous-frame": { keys: [","], run: () => player.stepFrame(-1) },
  "next-frame": { keys: ["."], run: () => player.stepFrame(1) },
  mute: { keys: ["m"], run: () => player.toggleSound() },
  drawing: { keys: ["h"], run: () => player.toggleDrawing() },
  "zoom-in": { keys: ["+", "="], run: () => timeline.zoom(-1) },
  "zoom-out": { keys: ["-"], run: () => timeline.zoom(1) },
  "next-session": { keys: ["j"], anywhere: true, run: () => stepSession(1) },
  "previous-session": { keys: ["k"], anywhere: true, run: () => stepSession(-1) },
  retry: { keys: [], anywhere: true, run: () => openSession(review.entry) },
  help: { keys: ["?"], anywhere: true, run: () => $("help").togglePopover() },
  "next-doubt": { keys: ["n"], run: () => stepDoubt(1) },
  "previous-doubt": { keys: ["shift+n"], run: () => stepDoubt(-1) },
  "next-event": { keys: ["e"], run: () => stepEvent(1) },
  "previous-event": { keys: ["shift+e"], run: () => stepEvent(-1) },
  "start-stretch": { keys: ["i"], run: startStretch },
  "end-stretch": { keys: ["shift+i"], run: endStretch },
  "let-go": { keys: ["escape"], run: letGo },
  "reject-stretch": { keys: ["o"], marks: true, run: rejectStretch },
  "reject-doubt": { keys: ["d"], marks: true, run: rejectDoubt },
  "reject-person": { keys: ["p"], marks: true, run: rejectPerson },
  "reject-session": { keys: ["x"], marks: true, run: rejectSession },
  "swap-stretch": { keys: ["s"], marks: true, run: swapStretch },
  "swap-session": { keys: ["shift+s"], marks: true, run: swapSession },
  "add-event": { keys: ["a"], marks: true, run: addEvent },
  confirm: { keys: ["c"], marks: true, run: confirmPicked },
  remove: { keys: ["delete", "backspace"], marks: true, run: removePicked },
  reviewed: { keys: ["r"], marks: true, run: toggleReviewed },
  undo: { keys: ["u", "ctrl+z"], run: () => retrace(review.scene.name, "undo") },
  redo: { keys: ["shift+u", "ctrl+shift+z", "ctrl+y"], run: () => retrace(review.scene.name, "redo") },
};
for (let number = 0; number <= 9; number++) {
  COMMANDS[`person-${number}`] = { keys: [`${number}`], run: () => choosePerson(number) };
}

function perform(command, isRepeat) {
  if ((review.scene || command.anywhere) && !(command.marks && isRepeat)) command.run();
}

// Shift counts only where it makes another command: on many keyboards it is needed for digits and signs.
function commandOf({ key, shiftKey, ctrlKey, metaKey }) {
  const bound = (shift) => {
    const chord = `${ctrlKey || metaKey ? "ctrl+" : ""}${shift ? "shift+" : ""}${key.toLowerCase()}`;
    return Object.values(COMMANDS).find(({ keys }) => keys.includes(chord));
  };
  return bound(shiftKey) ?? bound(false);
}

function onKey(event) {
  const { target, key } = event;
  if (target.matches("input")) {
    if (key === "Enter" || key === "Escape") target.blur();
    return;
  }
  const isControlsOwn = target.matches("select")
    ? /^( |Arrow.*)$/.test(key)
    : key === " " && target.matches("button");
  const command = commandOf(event);
  const isOutOfSight =
    command !== COMMANDS.help && ($("review").hidden || $("help").matches(":popover-open"));
  if (!command || isControlsOwn || isOutOfSight || event.altKey) return;
  event.preventDefault();
  perform(command, event.repeat);
}

function onClick({ target, detail: clicks }) {
  const button = target.closest("button");
  // After a click with the mouse, Space should play, and not press that button again.
  if (clicks) button?.blur();
  if (button?.dataset.do) perform(COMMANDS[button.dataset.do], clicks > 1);
}

// Likewise a menu gives the keys back, unless it is being worked by them.
function onMenuPressed({ target }) {
  if (target.matches("select")) target.addEventListener("change", () => target.blur(), { once: true });
}
