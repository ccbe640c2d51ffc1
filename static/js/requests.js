// How htmx's requests are sent, and what becomes of answers that are not a page.
import { $, $$, morph, onPage, revealCurrent } from "./dom.js";
import { toast } from "./toasts.js";

const listen = (name, handle) => document.addEventListener(`htmx:${name}`, (event) => handle(event.detail, event));
const isJson = (xhr) => xhr.getResponseHeader("Content-Type")?.startsWith("application/json");
const scrolled = new Map();
let navigations = 0;

listen("configRequest", ({ headers }) => (headers["X-CSRFToken"] = $("meta[name=csrf-token]").content));

listen("beforeSend", ({ xhr, target, requestConfig }) => {
  xhr.navigation = target.id === "main" && requestConfig.verb === "get" ? ++navigations : navigations;
  document.body.classList.add("loading");
  xhr.addEventListener("loadend", () => document.body.classList.remove("loading"));
});

listen("beforeSwap", (detail) => {
  const { xhr } = detail;
  if (isJson(xhr)) {
    detail.shouldSwap = false;
    const text = JSON.parse(xhr.responseText).detail;
    if (text) toast(text, xhr.status >= 400 ? "bad" : "");
  } else if (detail.target.id === "main" && xhr.navigation !== navigations) {
    detail.shouldSwap = false; // The reader has gone elsewhere since.
  } else if (xhr.status === 422) {
    detail.shouldSwap = true; // A form, with its errors.
  } else if (xhr.status >= 400) {
    toast(xhr.status === 413 ? "That is too large to send." : `The server answered ${xhr.status}.`, "bad");
  }
  for (const pane of $$("[data-keep-scroll]")) scrolled.set(pane.id, pane.scrollTop);
});

listen("sendError", () => toast("The server cannot be reached. Try again in a moment.", "bad"));
listen("historyCacheMissLoadError", () => location.reload());

onPage(() => {
  const parts = $("#for-shell");
  parts?.remove();
  for (const part of [...(parts?.children ?? [])]) {
    if (part.matches(".toast")) toast(part.textContent, part.matches(".bad") ? "bad" : "");
    else morph(document.getElementById(part.id), part);
  }
  if (parts) htmx.process($("#sidebar"));
  for (const pane of $$("[data-keep-scroll]")) pane.scrollTop = scrolled.get(pane.id) ?? 0;
  document.body.classList.remove("show-sidebar", "show-inspector");
  revealCurrent();
  $("#main [aria-invalid]")?.focus();
});
