// Small controls: the theme switch, copy buttons, panes that slide in, and pane widths.
import { $, $$, on, onPage, revealCurrent } from "./dom.js";
import { toast } from "./toasts.js";

const root = document.documentElement;
const WIDTHS = { sidebar: [160, 320], list: [220, 480], inspector: [240, 760] };

on("click", "[data-theme-switch]", () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  // Switching back to what the system has means following the system again.
  localStorage.theme = root.dataset.theme = next === system ? "" : next;
});

on("click", "[data-copy]", async (button) => {
  const code = $("code", button.parentElement);
  getSelection().selectAllChildren(code);
  try {
    await navigator.clipboard.writeText(code.textContent);
    toast("Copied.");
  } catch {
    toast("Selected. Press Ctrl-C to copy it."); // Plain http has no clipboard.
  }
});

on("click", "body", (body, { target }) => {
  const toggle = target.closest("[data-toggle]");
  if (toggle) body.classList.toggle(toggle.dataset.toggle);
  else if (!target.closest("#sidebar")) body.classList.remove("show-sidebar");
  if (toggle) revealCurrent();
});

function setWidth(pane, width) {
  const [least, most] = WIDTHS[pane];
  localStorage[`width:${pane}`] = width = Math.round(Math.max(least, Math.min(most, width)));
  root.style.setProperty(`--${pane}-width`, `${width}px`);
  describeHandles();
}

function describeHandles() {
  for (const handle of $$("[data-resize]")) {
    [handle.ariaValueMin, handle.ariaValueMax] = WIDTHS[handle.dataset.resize];
    handle.ariaValueNow = handle.parentElement.offsetWidth;
  }
}

// Not every browser lets the keyboard into a box that scrolls and holds no link.
function openScrollers() {
  const scrolls = (box) => box.scrollWidth > box.clientWidth || box.scrollHeight > box.clientHeight;
  const boxes = $$("#main :is(.scroll, .grid, .table, pre, .prose table):not([tabindex], :has(a[href], button))");
  for (const box of boxes.filter(scrolls)) box.tabIndex = 0;
}

for (const handle of [describeHandles, openScrollers]) {
  onPage(handle);
  document.addEventListener("refreshed", handle);
}

function resize(handle, startWidth, distance) {
  const pane = handle.dataset.resize;
  setWidth(pane, startWidth + (pane === "inspector" ? -distance : distance));
}

on("pointerdown", "[data-resize]", (handle, down) => {
  const width = handle.parentElement.offsetWidth;
  down.preventDefault();
  handle.setPointerCapture(down.pointerId);
  handle.onpointermove = (move) => resize(handle, width, move.clientX - down.clientX);
  handle.onlostpointercapture = () => (handle.onpointermove = null);
});

on("keydown", "[data-resize]", (handle, { key }) => {
  const distance = { ArrowLeft: -20, ArrowRight: 20 }[key];
  if (distance) resize(handle, handle.parentElement.offsetWidth, distance);
});

for (const pane in WIDTHS) if (localStorage[`width:${pane}`]) setWidth(pane, Number(localStorage[`width:${pane}`]));

// A long picker shows only what is ticked, and whatever matches its search field.
on("input", ".picker > input", (search) => {
  const words = search.value.trim().toLowerCase();
  for (const label of search.parentElement.querySelectorAll("label")) {
    label.classList.toggle("unmatched", !label.textContent.toLowerCase().includes(words));
  }
});
on("focusin", ".picker > input", (search) => search.parentElement.classList.add("open"));
on("keydown", ".picker > input", (search, event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  $("label:not(.unmatched) input:not(:checked)", search.parentElement)?.click();
  search.select();
});

on("click", "[data-choose-all]", (button) => {
  const radios = button.closest("[data-choices]").querySelectorAll(`input[value="${button.dataset.chooseAll}"]`);
  for (const radio of radios) radio.checked = true;
});
