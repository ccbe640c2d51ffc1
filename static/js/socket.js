// The tab's one socket. It says when it is down, and catches up by itself.
import { $ } from "./dom.js";
import { changed, refresh } from "./regions.js";

const SIGNED_OUT = 4401;
const SILENCE_MS = 45_000; // The server says something every 15 s.
const CONFIRM_CHARS = 200_000;

export const events = new EventTarget();
let socket;
let failures = 0;

export function send(frame) {
  if (socket?.readyState === WebSocket.OPEN) socket.send(JSON.stringify(frame));
}

function show(tone, word) {
  Object.assign($("#connection"), { className: `status ${tone}`, textContent: word });
}

export function connect() {
  let [received, confirmed, silence] = [0, 0];
  const ours = (socket = new WebSocket(location.origin.replace(/^http/, "ws") + document.body.dataset.socket));

  function lost({ code }) {
    clearTimeout(silence);
    ours.onopen = ours.onmessage = ours.onclose = null;
    ours.close();
    show("bad", "Offline. Reconnecting…");
    // A changed password ends the old sign-in a moment before the new cookie arrives.
    if (code === SIGNED_OUT && failures) return location.reload();
    setTimeout(connect, Math.min(300 * 2 ** failures++, 4000) * (1 + Math.random() / 2));
  }

  function expectMore() {
    clearTimeout(silence);
    silence = setTimeout(lost, SILENCE_MS, {});
  }

  expectMore();
  ours.onclose = lost;
  ours.onmessage = ({ data }) => {
    expectMore();
    const frame = JSON.parse(data);
    if (frame.ready) {
      failures = 0;
      show("good", "Live");
      events.dispatchEvent(new Event("ready"));
      refresh();
    }
    if (frame.changed) changed(frame.changed);
    if (frame.changed) events.dispatchEvent(new CustomEvent("changed", { detail: frame.changed }));
    if (frame.session) events.dispatchEvent(new CustomEvent("transcript", { detail: frame }));
    received += data.length;
    if (received - confirmed > CONFIRM_CHARS) send({ received: (confirmed = received) });
  };
}
