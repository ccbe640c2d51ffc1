import { $, on } from "./dom.js";

const tray = $("#toasts");

export function toast(text, tone = "") {
  tray.append(Object.assign(document.createElement("p"), { className: `toast ${tone}`, textContent: text }));
  show();
}

function show() {
  // Shown anew so that it lies above any dialog that has opened since.
  tray.togglePopover(false);
  tray.togglePopover(true);
  const latest = new Map([...tray.children].map((element) => [element.textContent, element]));
  for (const element of [...tray.children]) {
    if (latest.get(element.textContent) !== element) element.remove();
    const seconds = Math.min(4 + element.textContent.length / 20, 20);
    element.timer ??= setTimeout(() => element.remove(), seconds * 1000);
  }
}

on("click", ".toast", (element) => getSelection().isCollapsed && element.remove());
show();
