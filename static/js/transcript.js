// Keeps the transcript on the page up to date from the socket's patches.
import { $, morph, on, onPage, parse } from "./dom.js";
import { refresh } from "./regions.js";
import { events, send } from "./socket.js";
import { toast } from "./toasts.js";

let transcript = null;
let following = true;
// Tells this watch's frames from those still on their way for an earlier one.
let watch = 0;
let confirmed = 0;
const resized = new ResizeObserver(follow);

function follow() {
  if (transcript && following) transcript.parentElement.scrollTop = transcript.parentElement.scrollHeight;
}

function subscribe() {
  send({ watch: transcript?.dataset.session ?? "", after: Number(transcript?.dataset.seq ?? 0), tag: ++watch });
}

function place(block) {
  let before = transcript.lastElementChild;
  while (before && Number(before.dataset.order) > Number(block.dataset.order)) before = before.previousElementSibling;
  transcript.insertBefore(block, before ? before.nextSibling : transcript.firstChild);
  return block;
}

function draw(html) {
  const block = parse(html).firstElementChild;
  const present = document.getElementById(block.id);
  if (present) {
    block.dataset.order = present.dataset.order; // An update keeps the block's place.
    morph(present, block);
  }
  htmx.process(present ?? place(block));
  if ($(".approval", present ?? block)) guardCards();
}

/** They come in order and belong near the top, so `place` would pass the whole page for each. */
function addEarlier(blocks) {
  let next = transcript.firstElementChild;
  for (const html of blocks) {
    const block = parse(html).firstElementChild;
    if (document.getElementById(block.id)) continue;
    while (next && Number(next.dataset.order) <= Number(block.dataset.order)) next = next.nextElementSibling;
    htmx.process(transcript.insertBefore(block, next));
    if ($(".approval", block)) guardCards();
  }
}

/** A new card can land under a click that was meant for the last one. */
function guardCards() {
  const ours = transcript;
  ours.classList.add("settling");
  clearTimeout(ours.settled);
  ours.settled = setTimeout(() => ours.classList.remove("settling"), 700);
}

/** Until a long block ends, its new text comes plain and joins its last element. */
function append(id, text) {
  const block = document.getElementById(id);
  if (!block) return;
  let last = block;
  while (last.lastElementChild?.matches("p, pre, pre > code, ul, ol, li, .unrendered")) last = last.lastElementChild;
  if (!last.matches(".unrendered")) {
    // Outside code, Markdown dropped the space that the text so far ended with.
    if (!last.closest("pre")) text = (block.dataset.space ?? "") + text;
    last = last.appendChild(Object.assign(document.createElement("span"), { className: "unrendered" }));
  }
  last.append(text);
}

events.addEventListener("ready", subscribe);
events.addEventListener("transcript", ({ detail: frame }) => {
  confirmed = frame.tag ?? confirmed;
  if (confirmed !== watch || frame.session !== transcript?.dataset.session) return;
  if (frame.gone) return refresh();
  if (frame.reload) return htmx.ajax("GET", location.href, "#main");
  for (const patch of frame.patches ?? []) patch.html ? draw(patch.html) : append(patch.id, patch.append);
  transcript.dataset.seq = frame.seq ?? transcript.dataset.seq;
  follow();
});

let lastTop = 0;
on("scroll", "#transcript-pane", (pane) => {
  const isAtEnd = pane.scrollHeight - pane.scrollTop - pane.clientHeight < 24;
  // Growth alone also leaves the end out of view; only scrolling up means "let me read".
  following = isAtEnd || (following && pane.scrollTop >= lastTop);
  lastTop = pane.scrollTop;
}, true);

on("click", "[data-older]", async (button) => {
  const [ours, pane] = [transcript, transcript.parentElement];
  const response = await fetch(button.dataset.older).catch(() => null);
  if (!response?.ok) return toast("The earlier part could not be loaded.", "bad");
  const { blocks, older } = await response.json();
  if (ours !== transcript) return;
  const fromEnd = pane.scrollHeight - pane.scrollTop;
  following = false;
  addEarlier(blocks);
  if (older) button.dataset.older = older;
  else button.parentElement.remove();
  pane.scrollTop = pane.scrollHeight - fromEnd;
});

document.addEventListener("sent", () => follow((following = true)));

on("toggle", ".deciding details", (fold) => fold.open && $("input", fold).focus(), true);

onPage(() => {
  if (transcript === $("#transcript")) return;
  [transcript, following, lastTop] = [$("#transcript"), true, 0];
  resized.disconnect();
  if (transcript) [transcript, transcript.parentElement].forEach((element) => resized.observe(element));
  subscribe();
});
