// Quick actions. A form is never drawn again, so a refusal loses no file, recording or text.
import { $, $$, on, onPage } from "./dom.js";

const MAX_FILE_MB = 25;

export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** Beside that field, or else at the form's end. No text clears it. */
export function complain(within, text = "") {
  const note = $(within.matches("form") ? "[data-problem]" : ".error", within);
  Object.assign(note, { textContent: text, hidden: !text });
  if (text) note.scrollIntoView({ block: "nearest" });
}

// The first click may be answered before the second comes, which must not run it again.
on("click", "[data-runs-action]", (button, event) => event.detail > 1 && event.stopPropagation(), true);
on("keydown", "[data-runs-action]", (button, event) => event.repeat && event.preventDefault());
on("htmx:configRequest", "[data-runs-action]", (button, { detail }) => (detail.parameters.key = button.key ??= newKey()));
on("htmx:beforeOnLoad", "[data-runs-action]", (button, { detail }) => {
  if (detail.xhr.status >= 400) return;
  button.key = null;
  document.dispatchEvent(new Event("sent"));
});

// One that was closed unsent opens as it was left.
on("htmx:confirm", "[data-opens-action]", (button, event) => {
  const dialog = $("[data-action-dialog]");
  if (dialog?.dataset.actionDialog !== button.getAttribute("hx-get").replace(/\?$/, "")) return;
  event.preventDefault();
  if (!dialog.open) dialog.showModal();
});
// A stray click outside, such as a double click's second, does not close it.
on("mousedown", "[data-action-dialog]", (dialog, event) => event.stopPropagation(), true);

on("input", "[data-action-form] [data-field]", (field) => {
  field.closest("form").key.value = "";
  complain(field);
});

on("htmx:confirm", "[data-action-form]", (form, event) => {
  if (event.target !== form) return;
  for (const part of [form, ...$$("[data-field]", form)]) complain(part);
  form.key.value ||= newKey();
  const large = $$("[type=file][name]", form).find((input) => input.files[0]?.size > MAX_FILE_MB * 2 ** 20);
  const busy = $("[data-audio][aria-busy=true]", form);
  if (large) complain(large.closest("[data-field]"), `It is larger than the limit of ${MAX_FILE_MB} MB.`);
  if (busy) complain(busy.closest("[data-field]"), "Stop the recording and check its transcript first.");
  if (large || busy) event.preventDefault();
});

on("htmx:beforeOnLoad", "[data-action-form]", (form, event) => {
  const { xhr } = event.detail;
  if (event.target !== form) return;
  if (xhr.status < 400) {
    form.closest("dialog").dataset.actionDialog = "";
    form.closest("dialog").close();
    document.dispatchEvent(new Event("sent"));
    return;
  }
  event.preventDefault();
  const { detail, field } = refusalIn(xhr.responseText, xhr.status);
  const culprit = $$("[data-field]", form).find((each) => each.dataset.field === field);
  complain(culprit ?? form, detail);
  if (culprit) $("[id^=value-]", culprit).focus();
  if (culprit) $("[type=search]", culprit)?.dispatchEvent(new Event("again"));
});

export function refusalIn(body, status) {
  try {
    return JSON.parse(body);
  } catch {
    const causes = { 401: "You are signed out. Sign in in another tab, then try again.", 413: "That is too large to send." };
    return { detail: causes[status] ?? `The server answered ${status}.` };
  }
}

// The chosen record is kept apart from the list, which each search replaces.
function choose(field, radio) {
  $("[type=hidden]", field).value = radio?.value ?? "";
  $("[data-chosen]", field).hidden = !radio;
  $("[data-chosen] span", field).textContent = `Chosen: ${radio?.dataset.title}`;
  tick(field);
  field.dispatchEvent(new Event("input", { bubbles: true }));
}

function tick(field) {
  for (const radio of $$("[type=radio]", field)) radio.checked = radio.value === $("[type=hidden]", field).value;
}

const fieldOf = (element) => element.closest("[data-field]");
on("change", ".records input", (radio) => choose(fieldOf(radio), radio));
on("click", "[data-unchoose]", (button) => choose(fieldOf(button), null));
on("htmx:afterSwap", ".records", (list) => tick(fieldOf(list)));
on("click", "[data-list-again]", (button) => $("[type=search]", fieldOf(button)).dispatchEvent(new Event("again")));
on("keydown", "[data-action-form] [type=search]", (search, event) => {
  if (event.key !== "Enter" && event.key !== "ArrowDown") return;
  event.preventDefault();
  const first = $("[type=radio]", fieldOf(search));
  first?.focus();
  first?.click();
});

// Where the composer has a picker of agents, only the chosen one's actions are shown.
export function showForAgent(form) {
  const agent = $("select[name=agent]", form)?.value;
  for (const button of agent ? $$("[data-agent]", form) : []) button.hidden = button.dataset.agent !== agent;
}

// The editor is drawn again by each of its buttons, and goes on where it was.
let editing = null;
on("change", "[data-redraws]", () => $("#redraw").click());
on("submit", "#action-editor", (form, { submitter }) => {
  editing = { top: form.closest(".scroll").scrollTop, focus: document.activeElement.id, order: submitter?.value ?? "" };
});
onPage(() => {
  const form = $("#action-editor");
  if (form && editing?.order) {
    form.closest(".scroll").scrollTop = editing.top;
    const added = editing.order.startsWith("add") && $$(".action-field [name$=-label]").at(-1);
    (added || document.getElementById(editing.focus))?.focus();
  }
  editing = null;
});
