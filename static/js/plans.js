// Plans: the graph, uploading a folder, and following a run from one session to the next.
import { $, $$, on, onPage, pushUrl } from "./dom.js";
import { toast } from "./toasts.js";

const TEXT = /\.(md|markdown|ya?ml|json|toml)$/i;
const IN_A_PLAN = /\/(features|stories|tasks|\.agentteams|agentteams-config)\/|\/readme\.md$/i;
const NOT_SOURCE = /\/(\.git|\.venv|node_modules|__pycache__|\.ai-harness)\//;

// htmx does not take up the links of an SVG.
on("click", ".graph a", (box, event) => {
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const href = box.getAttribute("href");
  if (!href.startsWith("?")) return htmx.ajax("GET", href, "#drawer");
  pushUrl(href);
  htmx.ajax("GET", location.href, "#main");
});

function light(graph, { target }) {
  const id = target.closest("[data-box]")?.dataset.box;
  for (const arrow of $$(".arrow", graph)) arrow.classList.toggle("lit", arrow.dataset.ends.split(" ").includes(id));
}
on("pointerover", ".graph", light);
on("focusin", ".graph", light);

function reveal() {
  $(".listing [aria-current]")?.scrollIntoView({ block: "center" });
}
on("htmx:afterSettle", "#drawer", reveal);

onPage(() => {
  reveal();
  $("#drawer dialog")?.close();
  const graph = $(".graph");
  const first = graph && $(".box", graph).getBoundingClientRect();
  if (first) graph.scrollLeft += first.left + first.width / 2 - graph.getBoundingClientRect().left - graph.clientWidth / 2;
});

function follow() {
  const pane = $("[data-shown]");
  if (!pane || pane.dataset.shown === $("#run-bar").dataset.showing || $("dialog[open], .loading")) return;
  htmx.ajax("GET", location.href, "#main");
}
document.addEventListener("refreshed", follow);
// It does not cut in on a dialog or a request, so it looks again after each.
on("close", "dialog:not([data-back])", () => setTimeout(follow), true);
document.addEventListener("htmx:beforeSend", ({ detail: { xhr } }) => {
  xhr.addEventListener("loadend", () => xhr.status === 200 && setTimeout(follow));
});

function base64(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",")[1] ?? "");
    reader.onerror = reject;
    reader.readAsDataURL(file);
  });
}

on("click", "[data-choose-folder]", (button) => $("[webkitdirectory]", button.form).click());

// A form may carry only a hundred files, and without their folders. So they go as one, and of the
// files that cannot be a plan's, only the sizes leave this computer.
on("change", "[data-plan-upload] [webkitdirectory]", async (chooser) => {
  const [folder, submit] = [{}, $(".primary", chooser.form)];
  if (!chooser.files.length) return;
  submit.disabled = true;
  try {
    for (const file of chooser.files) {
      const path = file.webkitRelativePath;
      if (!NOT_SOURCE.test(path)) folder[path] = TEXT.test(path) && IN_A_PLAN.test(path) ? await base64(file) : file.size;
    }
    const packed = new DataTransfer();
    packed.items.add(new File([JSON.stringify({ folder })], chooser.files[0].webkitRelativePath.split("/")[0]));
    $("[name=files]", chooser.form).files = packed.files;
  } catch {
    toast("A file in that folder could not be read.", "bad");
  }
  submit.disabled = false;
  chooser.value = "";
});
