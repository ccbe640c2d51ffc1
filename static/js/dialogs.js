// Dialogs, the drawer, the confirmation and the command palette.
import { $, $$, on, onPage } from "./dom.js";

export function open(id) {
  const dialog = document.getElementById(id);
  if (!dialog.open) dialog.showModal();
  $("input:not([type=checkbox])", dialog)?.select();
  $("input", dialog)?.dispatchEvent(new Event("opened"));
}

on("click", "[data-open]", (button) => open(button.dataset.open));
on("click", "[data-close]", (button) => button.closest("dialog").close());
on("mousedown", "dialog", (dialog, { target, clientX: x, clientY: y }) => {
  const box = dialog.getBoundingClientRect();
  const isOutside = x < box.left || x > box.right || y < box.top || y > box.bottom;
  // One that is a page may hold typing, or a token that is shown once.
  if (target === dialog && isOutside && !dialog.dataset.back) dialog.close();
});

on("close", "dialog[data-back]", (dialog) => {
  history.replaceState({ htmx: true }, "", dialog.dataset.back);
  htmx.ajax("GET", dialog.dataset.back, "#main");
}, true);

on("htmx:afterSwap", "#drawer", (drawer) => $("dialog:not([open])", drawer)?.showModal());

onPage(() => {
  $("#palette").close();
  for (const dialog of $$("dialog[data-back]:not([open])")) {
    dialog.showModal();
    if (!$("[autofocus]", dialog)) $("input:not([type=hidden]), select, textarea", dialog)?.focus();
  }
});

on("htmx:confirm", "[hx-confirm]", (button, event) => {
  event.preventDefault();
  const dialog = $("#confirm");
  $("#confirm-text").textContent = event.detail.question;
  $("#confirm-yes").textContent = button.textContent;
  dialog.returnValue = "";
  dialog.onclose = () => dialog.returnValue === "yes" && event.detail.issueRequest(true);
  dialog.showModal();
});

/** Opens the first result for what has been typed, as soon as there is one. */
function choose(palette) {
  palette.isChoosing = $("#results > div")?.dataset.query !== $("input", palette).value;
  if (!palette.isChoosing) $("a", palette)?.click();
}

on("click", "#palette [data-press]", (link, event) => {
  event.preventDefault();
  $("#palette").close();
  $(link.hash).click();
});

on("htmx:afterSettle", "#palette", (palette) => palette.isChoosing && choose(palette));
on("close", "#palette", (palette) => (palette.isChoosing = false), true);

on("keydown", "#palette", (palette, event) => {
  const stops = [$("input", palette), ...$$("a", palette)];
  const at = stops.indexOf(document.activeElement);
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  // The first result counts as chosen while the cursor is still in the field.
  if (step) stops[at === 0 && step > 0 ? 2 : at + step]?.focus();
  else if (event.key === "Enter" && at === 0) choose(palette);
  else if (event.key === "Escape") palette.close();
  else return;
  event.preventDefault();
});
