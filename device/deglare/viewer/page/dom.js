// Text from the broker reaches the page only as text nodes; the page's policy forbids parsing any as HTML.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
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

export const setText = (node, text) => fill(node, text, () => [text]);
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const clock = (time) => new Date(time).toLocaleTimeString([], { hourCycle: "h23" });
export const address = (route, query) => `${route}?${new URLSearchParams(query)}`;
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
