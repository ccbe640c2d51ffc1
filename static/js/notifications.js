// Tells of what begins to wait for the reader while they are looking elsewhere.
import { $, on, pushUrl } from "./dom.js";
import { events } from "./socket.js";
import { toast } from "./toasts.js";

const button = $("#notify");
const isPossible = "Notification" in window && "serviceWorker" in navigator;
const isOn = () => isPossible && localStorage.notify === "true" && Notification.permission === "granted";
// When the newest of what we have seen was made. Null until we have asked, since none of that is news.
let newest = null;
let asking = Promise.resolve();

// Phones show a notification only through a worker.
async function worker() {
  const registration = await navigator.serviceWorker.register(new URL("notification-worker.js", import.meta.url));
  while (!registration.active) {
    const coming = registration.installing ?? registration.waiting;
    await new Promise((resolve) => coming.addEventListener("statechange", resolve, { once: true }));
  }
  return registration;
}

async function compare() {
  if (!isOn()) return void (newest = null);
  const response = await fetch(button.dataset.waiting, { headers: { "X-Live-Refresh": "1" } });
  const [{ items }, registration] = [await response.json(), await worker()];
  const [before, home] = [newest, button.dataset.waiting];
  const made = (item) => Date.parse(item.created_at);
  newest = Math.max(before, ...items.map(made));
  for (const shown of await registration.getNotifications()) {
    if (shown.data.home === home && !items.some((item) => item.id === shown.tag)) shown.close();
  }
  if (before === null || document.hasFocus()) return;
  // With one tag, several tabs show one notification.
  for (const { id, summary, title, path } of items.filter((item) => made(item) > before)) {
    await registration.showNotification(summary, { body: title, tag: id, data: { home, path }, icon: button.dataset.icon });
  }
}

// If the server is away, the socket says when it is back.
const check = () => (asking = asking.then(compare).catch(() => {}));
const show = () => button.setAttribute("aria-pressed", isOn());

on("click", "#notify", async () => {
  if (!isPossible) return toast("This browser gives no notifications here. They need HTTPS, and on an iPhone the installed app.", "bad");
  const isWanted = !isOn();
  if (isWanted && (await Notification.requestPermission()) !== "granted") {
    return toast("Your browser blocks notifications from this site. Allow them in its settings.", "bad");
  }
  localStorage.notify = isWanted;
  await check();
  show();
  toast(isWanted ? "While the console is open, you are told of what waits for you." : "Notifications are off.");
});

events.addEventListener("ready", check);
events.addEventListener("changed", ({ detail: kinds }) => kinds.includes("approval") && check());
addEventListener("storage", ({ key }) => key === "notify" && check().then(show));
navigator.serviceWorker?.addEventListener("message", ({ data: path }) => {
  pushUrl(path);
  htmx.ajax("GET", path, "#main");
});
navigator.serviceWorker?.startMessages();
show();
