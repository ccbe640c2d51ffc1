// It only opens what a notification is about. It sees no request and keeps no page.
addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(open(event.notification.data.path));
});

async function open(path) {
  const organisation = location.origin + path.split("/", 3).join("/") + "/";
  const tabs = await clients.matchAll({ type: "window", includeUncontrolled: true });
  const tab = tabs.find(({ url }) => url.startsWith(organisation));
  if (!tab) return clients.openWindow(path);
  tab.postMessage(path);
  await tab.focus();
}
