// Text from the broker reaches the page only as text nodes; the page's policy forbids parsing any as HTML.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export function svgElement(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

const lastShown = new WeakMap();

/** Rebuild a node's children only when `data` has changed, so that focus and selection survive polling. */
export function fill(node, data, build) {
  const key = JSON.stringify(data);
  if (lastShown.get(node) === key) return;
  lastShown.set(node, key);
  node.replaceChildren(...build(data));
}

/** Make these the node's children without moving one that is there, which would take its focus away. */
export function arrange(node, children) {
  for (const child of [...node.children]) if (!children.includes(child)) child.remove();
  children.forEach((child, index) => {
    if (node.children[index] !== child) node.insertBefore(child, node.children[index] ?? null);
  });
}

export const setText = (node, text) => fill(node, text, () => [text]);
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const clock = (time) => new Date(time).toLocaleTimeString([], { hourCycle: "h23" });
export const address = (route, query) => `${route}?${new URLSearchParams(query)}`;
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
