// Each shortcut presses a real link or button, so mouse and keyboard share one path.
import { open } from "./dialogs.js";
import { $, $$, on } from "./dom.js";

let goingSince = 0;

function press(element) {
  if (element?.matches("input, textarea")) element.focus();
  else element?.click();
  return Boolean(element);
}

function move(step) {
  const rows = $$("#main [data-row]");
  const focused = rows.indexOf(document.activeElement);
  const at = focused >= 0 ? focused : rows.findIndex((row) => row.hasAttribute("aria-current"));
  rows[at < 0 ? 0 : at + step]?.focus();
  return true;
}

function handle(key) {
  const isGoing = Date.now() - goingSince < 1500;
  goingSince = key === "g" && !isGoing ? Date.now() : 0;
  if (isGoing) return press($$("[data-go]").find((link) => link.dataset.go === key));
  if (key === "j" || key === "k") return move(key === "j" ? 1 : -1);
  return press($$("[data-key]").find((element) => element.dataset.key === key));
}

document.addEventListener("keydown", (event) => {
  const hasModifier = event.ctrlKey || event.metaKey;
  const isTyping = event.target.matches("input, textarea, select");
  if (hasModifier && event.key === "k") {
    event.preventDefault();
    open("palette");
  } else if (hasModifier && event.key === "Enter" && event.target.matches(".form textarea")) {
    event.target.form.requestSubmit();
  } else if ($("dialog[open]")) {
    return;
  } else if (event.key === "Escape") {
    if (isTyping) event.target.blur();
    document.body.classList.remove("show-sidebar", "show-inspector");
  } else if (!hasModifier && !event.altKey && !isTyping && $("#single-keys").checked && handle(event.key)) {
    event.preventDefault();
  }
});

$("#single-keys").checked = localStorage.singleKeys !== "false";
on("change", "#single-keys", (box) => (localStorage.singleKeys = box.checked));
