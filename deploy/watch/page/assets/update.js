// Brings the page up to date in place, so that the focus, a selection and scrolling outlast it.

// Two nodes with one identity stand for the same thing. Rows that move have a `data-key`.
const identityOf = (node) => `${node.nodeName} ${node.dataset?.key ?? node.classList?.[0] ?? ""}`;

// Only the part that differs, since a selection loses what is replaced.
function updateText(node, text) {
  const old = node.data;
  if (old === text) return;
  const shorter = Math.min(old.length, text.length);
  let [head, tail] = [0, 0];
  while (head < shorter && old[head] === text[head]) ++head;
  while (head + tail < shorter && old.at(-1 - tail) === text.at(-1 - tail)) ++tail;
  node.replaceData(head, old.length - head - tail, text.slice(head, text.length - tail));
}

// Gives the node that is to be on the page.
function update(old, fresh) {
  if (old instanceof Text) {
    updateText(old, fresh.data);
    return old;
  }
  // A drawing holds nothing that can be focused or selected.
  if (fresh.redraw) return old.querySelector(".dragging") ? old : fresh;
  for (const name of old.getAttributeNames().filter((each) => !fresh.hasAttribute(each))) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  for (const name of Object.keys(old.handlers ?? {})) old[name] = null;
  setAttributes(old, fresh.handlers ?? {});
  updateChildren(old, [...fresh.childNodes]);
  return old;
}

function updateChildren(parent, children) {
  const spare = new Map();
  for (const node of [...parent.childNodes].reverse()) {
    const identity = identityOf(node);
    (spare.get(identity) ?? spare.set(identity, []).get(identity)).push(node);
  }
  const wanted = new Set(children.map((fresh) => {
    const old = spare.get(identityOf(fresh))?.pop();
    return old ? update(old, fresh) : fresh;
  }));
  for (const node of [...parent.childNodes].filter((each) => !wanted.has(each))) node.remove();
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}
