// Captions from the microphone, by the browser's own speech recognition.
import { $, $$, on, onPage } from "./dom.js";
import { toast } from "./toasts.js";

const Recognition = window.SpeechRecognition ?? window.webkitSpeechRecognition;
const HARMLESS = ["no-speech", "aborted"];
let listening = null;

function stop() {
  listening?.stop();
  listening = null;
  for (const button of $$("[data-dictate]")) button.ariaPressed = "false";
}

async function send(form, text) {
  const headers = { "X-CSRFToken": $("meta[name=csrf-token]").content, "HX-Request": "true" };
  const body = new URLSearchParams({ text, dictated: "true" });
  const response = await fetch(form.getAttribute("hx-post"), { method: "POST", headers, body }).catch(() => null);
  if (response?.ok) return;
  if (response?.status === 409) stop();
  // It can be sent by hand from there.
  form.text.value = `${form.text.value}\n${text}`.trim();
  toast("A caption could not be sent. It is in the box.", "bad");
}

function listen(form) {
  const recognition = Object.assign(new Recognition(), { continuous: true, interimResults: true, lang: navigator.language });
  let sending = Promise.resolve();
  recognition.onresult = ({ results, resultIndex }) => {
    for (const result of [...results].slice(resultIndex)) {
      const text = result[0].transcript.trim();
      $("[data-heard]", form).textContent = result.isFinal ? "" : text;
      if (result.isFinal && text) sending = sending.then(() => send(form, text));
    }
  };
  recognition.onerror = ({ error }) => {
    if (HARMLESS.includes(error)) return;
    stop();
    toast(`The browser cannot caption your microphone (${error}).`, "bad");
  };
  // It ends by itself after a pause.
  recognition.onend = () => listening === recognition && recognition.start();
  recognition.start();
  return recognition;
}

on("click", "[data-dictate]", (button) => {
  if (listening) return stop();
  listening = listen(button.form);
  button.ariaPressed = "true";
});

onPage(() => {
  stop();
  for (const button of $$("[data-dictate]")) button.hidden = !Recognition;
});
