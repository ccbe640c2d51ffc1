// <local-time>: a moment in the reader's zone. Its text is in a shadow root, out of a morph's way.

function span(seconds) {
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min`;
  return seconds < 86400 ? `${Math.round(seconds / 3600)} h` : `${Math.floor(seconds / 86400)} d`;
}

const FORMATS = {
  full: (date) => date.toLocaleString([], { dateStyle: "medium", timeStyle: "short" }),
  clock: (date) =>
    date.toDateString() === new Date().toDateString()
      ? date.toLocaleTimeString([], { timeStyle: "short" })
      : FORMATS.full(date),
  age: (date) => (Date.now() - date < 60_000 ? "now" : span((Date.now() - date) / 1000)),
  ago: (date) => (Date.now() - date < 60_000 ? "just now" : `${FORMATS.age(date)} ago`),
  left: (date) => (date - Date.now() < 60_000 ? "within a minute" : `in ${span((date - Date.now()) / 1000)}`),
};

customElements.define("local-time", class extends HTMLElement {
  static observedAttributes = ["datetime"];

  attributeChangedCallback() {
    const date = new Date(this.getAttribute("datetime"));
    const text = Object.assign(document.createElement("span"), { title: FORMATS.full(date) });
    text.textContent = FORMATS[this.getAttribute("format")](date);
    (this.shadowRoot ?? this.attachShadow({ mode: "open" })).replaceChildren(text);
  }
});

setInterval(() => {
  for (const time of document.querySelectorAll("local-time:not([format=full])")) time.attributeChangedCallback();
}, 30_000);
