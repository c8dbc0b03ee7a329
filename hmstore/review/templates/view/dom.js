const $ = (id) => document.getElementById(id);
const buttonFor = (command) => document.querySelector(`[data-do="${command}"]`);

// Children are added as nodes or text, never as markup.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const span = (className, ...children) => element("span", { className }, ...children);
// The store's messages put commands between backticks.
const withCode = (text) => text.split("`").map((part, n) => (n % 2 ? element("code", {}, part) : part));
const copyOf = (template) => $(template).content.firstElementChild.cloneNode(true);

// Show a node for each item. Nodes whose items have not changed stay, and so keep the focus and a click in progress.
function patch(parent, items, build) {
  const old = new Map([...parent.children].map((node) => [node.signature, node]));
  const nodes = items.map((item) => {
    const signature = JSON.stringify(item);
    const node = old.get(signature) ?? Object.assign(build(item), { signature });
    old.delete(signature);
    return node;
  });
  const kept = new Set(nodes);
  for (const node of [...parent.children]) if (!kept.has(node)) node.remove();
  let next = parent.firstElementChild;
  for (const node of nodes) {
    if (node === next) next = next.nextElementSibling;
    else parent.insertBefore(node, next);
  }
}

// What someone is typing is left alone.
function fill(input, value) {
  if (input !== document.activeElement) input.value = value ?? "";
}

function say(message) {
  $("status").textContent = $("gallery-status").textContent = message;
}

// A cleared canvas that fills its parent, to draw on in CSS pixels. Stretched by a part of one, it would blur.
function surface(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas.parentElement;
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  return { pen, width, height };
}
