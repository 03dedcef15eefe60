// Changes a page into its newer self. What is the same stays untouched, and so do scroll positions,
// focus and selection.

import { isSelected } from "./dom.js";

/** @param {Node} node */
function keyOf(node) {
  return node instanceof Element ? node.id : "";
}

/** @param {Element} old @param {Element} fresh */
function copyAttributes(old, fresh) {
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) {
      old.removeAttribute(name);
    }
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) {
      old.setAttribute(name, value);
    }
  }
}

/** @param {Element} old @param {Element} fresh */
function morphChildren(old, fresh) {
  const wanted = [...fresh.childNodes];
  const keys = new Set(wanted.map(keyOf));
  /** @type {Map<string, ChildNode>} */
  const keyed = new Map();
  for (const node of [...old.childNodes]) {
    if (keyOf(node) && keys.has(keyOf(node))) {
      keyed.set(keyOf(node), node);
    } else if (keyOf(node)) {
      node.remove();
    }
  }

  let cursor = old.firstChild;
  for (const node of wanted) {
    const match = keyed.get(keyOf(node));
    // Moving a node would take its focus, so white space that is in the way goes instead.
    while (match && cursor instanceof Text) {
      const space = cursor;
      cursor = cursor.nextSibling;
      space.remove();
    }
    const twin = keyOf(node) || (cursor && keyOf(cursor)) ? match : cursor;
    if (twin?.nodeName !== node.nodeName) {
      old.insertBefore(node, cursor);
      continue;
    }
    if (twin === cursor) {
      cursor = cursor.nextSibling;
    } else {
      old.insertBefore(twin, cursor);
    }
    morph(twin, node);
  }
  while (cursor) {
    const surplus = cursor;
    cursor = cursor.nextSibling;
    surplus.remove();
  }
}

/**
 * @param {Node} old
 * @param {Node} fresh Of the same kind. It is used up.
 */
export function morph(old, fresh) {
  if (old instanceof Element && fresh instanceof Element) {
    copyAttributes(old, fresh);
    // Our own elements look after what is inside them.
    if (!old.localName.startsWith("jq-")) {
      morphChildren(old, fresh);
    }
  } else if (old.nodeValue !== fresh.nodeValue && !isSelected(old)) {
    old.nodeValue = fresh.nodeValue;
  }
}
