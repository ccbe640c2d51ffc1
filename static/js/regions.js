// Live regions: after a hint the page is fetched again, and each `data-live` element is morphed.
import { $, $$, morph, on, onPage, parse, pushUrl } from "./dom.js";

const PAUSE_MS = 150;
let isBusy = false;
let isStale = false;
// Hints that came while a page was on its way, which may have been drawn before them.
let missed = null;

export function changed(kinds) {
  for (const kind of kinds) missed?.add(kind);
  if (kinds.some((kind) => $(`[data-live~="${kind}"]`))) refresh();
}

export async function refresh() {
  isStale = true;
  if (isBusy) return;
  isBusy = true;
  while (isStale) {
    isStale = false;
    // If the server is away, the socket asks for a refresh when it is back.
    await load().catch(() => {});
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
  }
  isBusy = false;
}

async function load() {
  const [url, page] = [location.href, $("#main").firstElementChild];
  const response = await fetch(url, { headers: { "X-Live-Refresh": "1" } });
  const fresh = parse(await response.text());
  if (url !== location.href || page !== $("#main").firstElementChild) isStale = true;
  // What this page shows is gone, or no longer ours to see, unless we are just leaving it.
  else if ([401, 403, 404].includes(response.status)) $(".loading") || hasDraft() || location.reload();
  else if (response.ok) {
    for (const region of $$("[data-live]")) {
      const twin = fresh.getElementById(region.id);
      if (twin) morph(region, twin);
      htmx.process(region);
    }
    showCount();
    document.dispatchEvent(new Event("refreshed"));
  }
}

// Reloading would lose it, and the page's subject may only have been renamed.
function hasDraft() {
  return $$("#main .sheet .form textarea").some((area) => area.value !== area.defaultValue);
}

function showCount() {
  const count = $("#approval-count").textContent;
  document.title = (count ? `(${count}) ` : "") + document.title.replace(/^\(\d+\) /, "");
  navigator.setAppBadge?.(Number(count)).catch(() => {});
}

on("click", "a[data-refine]", (link, event) => {
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  pushUrl(link.href.replace(/\?$/, ""));
  refresh();
});

on("input", "[data-filter]", (input) => {
  const [url, name] = [new URL(location), input.dataset.filter || "q"];
  if (input.value) url.searchParams.set(name, input.value);
  else url.searchParams.delete(name);
  history.replaceState(history.state, "", url);
  refresh();
});

document.addEventListener("htmx:beforeRequest", () => (missed ??= new Set()));
onPage(() => {
  const kinds = [...(missed ?? [])];
  missed = null;
  changed(kinds);
});

// Going back restores only the panes, not the navigation.
document.addEventListener("htmx:historyRestore", refresh);
document.addEventListener("htmx:afterSettle", showCount);
onPage(showCount);
