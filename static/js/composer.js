// The message box. A draft survives a reload and a failed send, and a retry is never doubled.
import { $, $$, on, onPage } from "./dom.js";
import { newKey, showForAgent } from "./quick-actions.js";
import "./recording.js";
import { toast } from "./toasts.js";

const MAX_FILES = 10;
const MAX_FILE_MB = 25;
const MAX_TOTAL_MB = 60;
const MB = 2 ** 20;

const draftKey = () => `draft:${location.pathname}`;

function renewKey(form) {
  form.key.value = newKey();
}

function setFiles(form, files) {
  const transfer = new DataTransfer();
  for (const file of files) transfer.items.add(file);
  form.files.files = transfer.files;
  form.attached = files;
  renewKey(form);
  $(".attached", form).replaceChildren(...files.map((file) => {
    const chip = Object.assign(document.createElement("button"), { type: "button", textContent: `× ${file.name}` });
    chip.ariaLabel = `Remove ${file.name}`;
    chip.onclick = () => setFiles(form, files.filter((other) => other !== file));
    return chip;
  }));
}

function addFiles(form, added) {
  const files = [...(form.attached ?? [])];
  for (const file of added) {
    const total = files.reduce((sum, other) => sum + other.size, file.size);
    if (file.size > MAX_FILE_MB * MB) toast(`${file.name} is larger than the limit of ${MAX_FILE_MB} MB.`, "bad");
    else if (files.length === MAX_FILES || total > MAX_TOTAL_MB * MB) {
      toast(`${file.name} does not fit: a message carries ${MAX_FILES} files and ${MAX_TOTAL_MB} MB.`, "bad");
    } else files.push(file);
  }
  setFiles(form, files);
}

function takeFiles(form, event) {
  const { files } = event.clipboardData ?? event.dataTransfer;
  if (!files.length || !form.files) return;
  event.preventDefault();
  addFiles(form, files);
}

on("click", "[data-attach]", (button) => button.form.files.click());
on("change", "[data-composer] [type=file]", (input) => addFiles(input.form, [...input.files]));
on("paste", "[data-composer]", takeFiles);
on("drop", "[data-composer]", takeFiles);
on("dragover", "[data-composer]", (form, event) => event.preventDefault());

on("input", "[data-composer] textarea", (box) => {
  sessionStorage[draftKey()] = box.value;
  renewKey(box.form);
});

on("change", "[data-composer] select", (picker) => {
  sessionStorage[`${draftKey()}:agent`] = picker.value;
  showForAgent(picker.form);
});

on("keydown", "[data-composer] textarea", (box, event) => {
  const hasKeyboard = matchMedia("(pointer: fine)").matches || event.ctrlKey || event.metaKey;
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || !hasKeyboard) return;
  event.preventDefault();
  box.form.requestSubmit();
});

on("htmx:beforeOnLoad", "[data-composer]", (form, { detail, target }) => {
  if (detail.xhr.status >= 400 || target !== form) return;
  // Whatever was typed while the message was on its way stays.
  const sent = detail.requestConfig.parameters.text;
  if (form.text.value.startsWith(sent)) form.text.value = form.text.value.slice(sent.length);
  sessionStorage[draftKey()] = form.text.value;
  form.files ? setFiles(form, []) : renewKey(form);
  document.dispatchEvent(new Event("sent"));
});

on("submit", "form[action$='/sign-out']", () => sessionStorage.clear());

onPage(() => {
  for (const form of $$("[data-composer]")) {
    form.text.value ||= sessionStorage[draftKey()] ?? "";
    const agent = $$("option", form).find((option) => option.value === sessionStorage[`${draftKey()}:agent`]);
    if (agent) agent.selected = true;
    showForAgent(form);
    renewKey(form);
  }
});
