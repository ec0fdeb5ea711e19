// Builds elements and brings the page up to date. Strings only ever become text, never markup.

const SVG_TAGS = new Set(["svg", "path"]);

export const byId = (id) => document.getElementById(id);

/** `make("a.row", {href}, "text", child)`. Empty children and attributes are left out. */
export function make(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (value) setAttribute(element, name, value);
  }
  element.append(...present(children));
  return element;
}

/**
 * Make an element's content like `children`, in place, so that focus and selection survive.
 * A child with a `data-key` stays the same element wherever it moves, and never becomes another's.
 */
export function fill(element, ...children) {
  const wanted = present(children).map((child) => (child instanceof Node ? child : new Text(child)));
  const focused = document.activeElement;
  const existing = [...element.childNodes];
  const keyed = new Map(existing.filter(keyOf).map((node) => [keyOf(node), node]));
  const unkeyed = existing.filter((node) => !keyOf(node)).values();
  const nodes = wanted.map((node) => {
    const old = keyOf(node) ? keyed.get(keyOf(node)) : unkeyed.next().value;
    keyed.delete(keyOf(node));
    if (old?.nodeName !== node.nodeName) return node;
    if (!old.isEqualNode(node)) update(old, node);
    return old;
  });
  const kept = new Set(nodes);
  existing.filter((node) => !kept.has(node)).forEach((node) => node.remove());
  let next = element.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else element.insertBefore(node, next);
  }
  if (focused !== document.activeElement) focused.focus({ preventScroll: true }); // it was moved
}

const keyOf = (node) => node.dataset?.key;

function update(old, node) {
  if (old instanceof Text) {
    old.data = node.data;
    return;
  }
  for (const name of old.getAttributeNames()) {
    const isReadersChoice = name === "open";
    if (!node.hasAttribute(name) && !isReadersChoice) old.removeAttribute(name);
  }
  for (const { name, value } of node.attributes) setAttribute(old, name, value);
  fill(old, ...node.childNodes);
}

function setAttribute(element, name, value) {
  // The content security policy allows styles only through the style object.
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
}

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);
