// The organisation switcher, roles, and the audit log's filters.
import { $, $$, on } from "./dom.js";
import { refresh } from "./regions.js";

on("click", "#switcher a", () => $("#switcher").hidePopover());

on("keydown", "#switcher", (menu, event) => {
  const links = $$("a", menu);
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  links.at((links.indexOf(document.activeElement) + step) % links.length).focus();
});

on("htmx:responseError", "#members select", (select) => {
  for (const option of select.options) option.selected = option.defaultSelected;
});

function applyFilters(form, event) {
  event.preventDefault();
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  // A day is the reader's, like the times in the list.
  if (query.has("since") || query.has("until")) query.set("zone", Intl.DateTimeFormat().resolvedOptions().timeZone);
  history.replaceState(history.state, "", location.pathname + (query.size ? `?${query}` : ""));
  refresh();
}

on("input", "form[data-filters]", applyFilters);
on("submit", "form[data-filters]", applyFilters);
