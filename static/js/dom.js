export const $ = (selector, root = document) => root.querySelector(selector);
export const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];

/** Handles an event for every element that matches, now or later. */
export function on(type, selector, handle, options) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  }, options);
}

/** Runs now, and whenever htmx has put another page in the shell. */
export function onPage(handle) {
  handle();
  document.addEventListener("htmx:afterSwap", (event) => event.target.id === "main" && handle());
  document.addEventListener("htmx:historyRestore", () => handle());
}

/** On Back, htmx restores only an entry that is marked as its own, and the first is not. */
export function pushUrl(url) {
  history.replaceState({ htmx: true }, "");
  history.pushState({ htmx: true }, "", url);
}

/** Unlike `scrollIntoView`, this leaves where Tab starts. Sideways it centres, to show that there is more. */
function reveal(element, box) {
  if (!element) return;
  const [inner, outer] = [element.getBoundingClientRect(), box.getBoundingClientRect()];
  box.scrollTop += Math.min(inner.top - outer.top, 0) || Math.max(inner.bottom - outer.bottom, 0);
  if (inner.left < outer.left || inner.right > outer.right) box.scrollLeft += inner.left - outer.left - (outer.width - inner.width) / 2;
}

export function revealCurrent() {
  for (const box of $$("#navigation, .tabs, .pane.list .scroll")) reveal($("[aria-current]", box), box);
}

export function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content;
}

/** Makes `old` like `fresh` with the fewest changes, so that focus, selection and input survive. */
export function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (fresh.data.startsWith(old.data)) old.appendData(fresh.data.slice(old.length));
    else old.data = fresh.data;
    return;
  }
  if (old.hasAttribute("data-keep")) return;
  // Whether a fold is open is the reader's business, once they have touched it.
  const isOurs = (name) => name !== "open" || !old.touched;
  for (const name of old.getAttributeNames().filter(isOurs)) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const name of fresh.getAttributeNames().filter(isOurs)) {
    const value = fresh.getAttribute(name);
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  // Options are matched by position, so a new one would shift what the reader has chosen.
  const chosen = old.localName === "select" && old.touched ? old.value : null;
  morphChildren(old, fresh);
  if (chosen !== null) old.value = chosen;
}

function morphChildren(parent, fresh) {
  const byId = new Map([...parent.children].filter((child) => child.id).map((child) => [child.id, child]));
  const wanted = new Set([...fresh.children].map((child) => child.id));
  for (const [id, child] of byId) if (!wanted.has(id)) child.remove();
  let next = parent.firstChild;
  for (const child of [...fresh.childNodes]) {
    const candidate = child.id ? byId.get(child.id) : !next?.id && next;
    const twin = candidate?.nodeName === child.nodeName ? candidate : null;
    if (twin) morph(twin, child);
    if (twin && twin === next) next = next.nextSibling;
    else parent.insertBefore(twin ?? child, next);
  }
  while (next) {
    const leftover = next;
    next = next.nextSibling;
    leftover.remove();
  }
}

on("click", "summary", (summary) => (summary.parentElement.touched = true));
on("change", "select", (select) => (select.touched = true));
