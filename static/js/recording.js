// An audio field. The sound stays in the page until it has been transcribed.
import { $, $$, on } from "./dom.js";
import { complain, refusalIn } from "./quick-actions.js";

const MAX_MINUTES = 20;

const boxOf = (element) => element.closest("[data-audio]");
const fail = (box, text) => complain(box.closest("[data-field]"), text);

function show(box, status, isBusy) {
  $("[role=status]", box).textContent = status;
  box.setAttribute("aria-busy", isBusy);
  for (const button of $$("button", box)) button.disabled = isBusy && !(box.recorder && "record" in button.dataset);
  $("[data-record]", box).ariaPressed = Boolean(box.recorder);
  $("[data-record] span", box).textContent = box.recorder ? "Stop" : "Record";
  $("[data-retry]", box).hidden = $("a", box).hidden = isBusy || !box.sound;
}

async function ask(box, sound) {
  if (sound.size > box.dataset.maxBytes) throw Error(`Audio may have ${box.dataset.maxBytes / 1e6} MB. Split it, or save it as MP3.`);
  const body = new FormData();
  body.set("file", sound);
  const headers = { "X-CSRFToken": $("meta[name=csrf-token]").content, "HX-Request": "true" };
  const response = await fetch(box.dataset.audio, { method: "POST", body, headers }).catch(() => {
    throw Error("The server cannot be reached. Try again in a moment.");
  });
  if (!response.ok) throw Error(refusalIn(await response.text(), response.status).detail);
  return (await response.json()).text;
}

async function transcribe(box, sound) {
  const [area, link] = [$("textarea", box.parentElement), $("a", box)];
  URL.revokeObjectURL(link.href);
  Object.assign(link, { href: URL.createObjectURL(sound), download: sound.name });
  box.sound = sound;
  fail(box);
  show(box, "Transcribing…", true);
  try {
    const text = await ask(box, sound);
    area.value = [area.value.trim(), text].filter(Boolean).join("\n");
    area.dispatchEvent(new Event("input", { bubbles: true }));
    box.sound = null;
    show(box, "Check the transcript, then send it.", false);
    area.focus();
  } catch (error) {
    show(box, "", false);
    fail(box, error.message);
  }
}

async function record(box) {
  if (!navigator.mediaDevices) return fail(box, "Browsers record only over https or on localhost. Upload a file instead.");
  show(box, "Waiting for the microphone…", true);
  const stream = await navigator.mediaDevices.getUserMedia({ audio: true }).catch(() => null);
  if (!stream || !box.closest("dialog[open]")) {
    stream?.getTracks().forEach((track) => track.stop());
    show(box, "", false);
    return fail(box, stream ? "" : "No microphone may be used here. Allow one in the browser, or upload a file.");
  }
  const recorder = (box.recorder = new MediaRecorder(stream, { audioBitsPerSecond: 64_000 }));
  const [pieces, start] = [[], Date.now()];
  const clock = setInterval(() => {
    const elapsed = Date.now() - start;
    $("[data-record] span", box).textContent = `Stop ${new Date(elapsed).toISOString().slice(14, 19)}`;
    if (elapsed >= MAX_MINUTES * 60_000 || !box.isConnected) recorder.stop();
  }, 500);
  recorder.ondataavailable = ({ data }) => {
    pieces.push(data);
    if (data.size && box.recorder) $("[role=status]", box).textContent = "Recording";
  };
  recorder.onstop = () => {
    clearInterval(clock);
    stream.getTracks().forEach((track) => track.stop());
    box.recorder = null;
    const ending = /\/(\w+)/.exec(pieces[0]?.type)?.[1] ?? "webm";
    transcribe(box, new File(pieces, `recording.${ending}`));
  };
  recorder.start(500);
  fail(box);
  show(box, "", true);
  $("[data-record]", box).focus();
}

on("click", "[data-record]", (button) => (boxOf(button).recorder ? boxOf(button).recorder.stop() : record(boxOf(button))));
on("click", "[data-upload]", (button) => $("[type=file]", boxOf(button)).click());
on("click", "[data-retry]", (button) => transcribe(boxOf(button), boxOf(button).sound));
on("change", "[data-audio] [type=file]", (input) => {
  if (input.files.length) transcribe(boxOf(input), input.files[0]);
  input.value = "";
});
// The microphone never stays on behind a closed form.
on("close", "[data-action-dialog]", (dialog) => $$("[data-audio]", dialog).forEach((box) => box.recorder?.stop()), true);
