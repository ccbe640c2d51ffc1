// A result as fields and tables (see triggers/results/sheets.py). Only what is changed is sent.
import { $, on } from "./dom.js";

const PAGE_ROWS = 50;
const MAX_SHOWN_CHARS = 200;
const MAX_COLUMN_CHARS = 32;

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child || child === 0));
  return element;
}
const button = (text, onclick, more = {}) => make("button", { type: "button", onclick, ...more }, text);
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const isDisputed = (thing) => thing.dispute !== undefined;
const short = (text) => (text.length > MAX_SHOWN_CHARS ? `${text.slice(0, MAX_SHOWN_CHARS)}…` : text || "(empty)");

customElements.define("result-sheet", class extends HTMLElement {
  connectedCallback() {
    if (this.sheet) return;
    this.sheet = JSON.parse(this.dataset.sheet);
    const { typed = [], taken = [], removed = [], added = [] } = this.sheet.edits;
    this.typed = new Map(typed.map(([path, text]) => [JSON.stringify(path), text]));
    this.taken = new Set(taken);
    this.removed = new Set(removed.map((path) => JSON.stringify(path)));
    this.added = added;
    this.append(...this.sheet.parts.map((part) => (part.rows ? new Table(this, part).element : this.field(part))));
    this.store();
    // Enter in a cell must not confirm the whole result.
    this.onkeydown = (event) => void (event.key === "Enter" && event.target.matches("input") && event.preventDefault());
  }

  store() {
    const form = this.closest("form");
    if (!form) return;
    const typed = [...this.typed].map(([path, text]) => [JSON.parse(path), text]);
    const edits = { typed, taken: [...this.taken], removed: [...this.removed].map((path) => JSON.parse(path)), added: this.added };
    const changes = Object.values(edits).flat().length;
    form.elements.edits.value = changes ? JSON.stringify(edits) : "";
    $("[data-confirm]", form).textContent = changes ? `Confirm with ${count(changes, "change")}` : "Confirm";
  }

  field(part) {
    const cell = this.cell(part, part, part.path, part.label);
    const label = make("label", { onclick: () => $("input, select, textarea", cell)?.focus() }, part.label);
    return make("div", { className: "field" }, label, cell, part.help && make("p", { className: "help" }, part.help));
  }

  textOf(cell, path) {
    return this.typed.get(JSON.stringify(path)) ?? (this.taken.has(cell.dispute) ? cell.other : cell.text);
  }

  cell(column, cell, path, label) {
    const box = make("div", { className: `cell ${column.kind}` });
    box.classList.toggle("disputed", isDisputed(cell));
    box.style.setProperty("--letters", Math.min(cell.text.length, MAX_COLUMN_CHARS));
    if (!this.sheet.editable) {
      box.append(make("span", { className: "lines" }, cell.text));
      if (isDisputed(cell)) box.append(make("small", {}, `${this.sheet.second}: ${short(cell.other)}`));
      return box;
    }
    const key = JSON.stringify(path);
    const input = control(column, [this.textOf(cell, path), cell.other ?? ""], label);
    const mark = () => {
      const isTaken = this.taken.has(cell.dispute);
      box.classList.toggle("changed", isTaken || this.typed.has(key));
      answers.forEach((answer, side) => (answer.ariaPressed = !this.typed.has(key) && isTaken === Boolean(side)));
    };
    const choose = (side) => {
      this.typed.delete(key);
      this.taken[side ? "add" : "delete"](cell.dispute);
      input.value = this.textOf(cell, path);
      mark();
      this.store();
    };
    const sides = isDisputed(cell) ? [[this.sheet.first, cell.text], [this.sheet.second, cell.other]] : [];
    const answers = sides.map(([who, text], side) => button(`${who}: ${short(text)}`, () => choose(side), { className: "answer" }));
    input.oninput = () => {
      this.taken.delete(cell.dispute);
      if (input.value === cell.text.replace(/\r\n?/g, "\n")) this.typed.delete(key);
      else this.typed.set(key, input.value);
      mark();
      this.store();
    };
    box.append(input, ...answers);
    mark();
    return box;
  }
});

/** Shows the first of the texts, and has room for the others. */
function control({ kind, choices }, texts, ariaLabel) {
  const lines = Math.max(...texts.map((text) => text.split(/\r\n?|\n/).length + Math.floor(text.length / 90)));
  let input = make("input", { autocomplete: "off", inputMode: kind === "number" ? "decimal" : "text" });
  if (kind === "choice") {
    input = make("select", {}, ...[...new Set(["", ...choices, ...texts])].map((text) => new Option(text, text)));
  } else if (lines > 1 || kind === "lines" || kind === "json") {
    input = make("textarea", { rows: Math.min(lines, 12), placeholder: { lines: "One a line", json: "JSON" }[kind] ?? "" });
  }
  return Object.assign(input, { defaultValue: texts[0], value: texts[0], ariaLabel, spellcheck: false });
}

/** Draws a page of rows at a time, so that a thousand cost no more than fifty. */
class Table {
  constructor(owner, part) {
    Object.assign(this, { owner, part, page: 0, words: "", onlyMarked: false });
    const { editable, marks } = owner.sheet;
    const marked = part.rows.filter((row) => this.isMarked(row)).length;
    const narrow = (values) => Object.assign(this, values, { page: 0 }).draw();
    const find = make("input", { type: "search", placeholder: "Find", ariaLabel: `Find in ${part.label}`, oninput: () => narrow({ words: find.value.toLowerCase() }) });
    const only = make("input", { type: "checkbox", onchange: () => narrow({ onlyMarked: only.checked }) });
    const head = part.columns.map(({ label, help, kind }) => make("th", { title: help, className: kind }, label));
    [this.body, this.pager] = [make("tbody"), make("div", { className: "row push" })];
    this.element = make("section", { className: "rows" },
      make("div", { className: "row wrap" },
        make("h3", {}, part.label), make("span", { className: "push" }),
        marked > 0 && make("label", { className: "check" }, only, `Only the ${count(marked, "row")} ${marks}`),
        part.rows.length > 10 && find),
      part.help && make("p", { className: "help" }, part.help),
      make("div", { className: "grid" }, make("table", {}, make("thead", {}, make("tr", {}, make("th", {}, "#"), ...head, make("th"))), this.body)),
      make("div", { className: "row wrap" }, editable && button("Add a row", () => this.add()), this.pager));
    this.draw();
  }

  isMarked(row) {
    return isDisputed(row) || row.cells.some(isDisputed);
  }

  pathOf(row, column) {
    return [...this.part.path, row.index, ...(column ? [column.path.at(-1)] : [])];
  }

  isFound(row) {
    const texts = () => row.cells.map((cell, at) => this.owner.textOf(cell, this.pathOf(row, this.part.columns[at])));
    return (!this.onlyMarked || this.isMarked(row)) && (!this.words || texts().join("\n").toLowerCase().includes(this.words));
  }

  draw() {
    const added = this.owner.added.filter(([path]) => JSON.stringify(path) === JSON.stringify(this.part.path));
    const rows = [...this.part.rows.filter((row) => this.isFound(row)), ...added];
    const last = Math.max(0, Math.ceil(rows.length / PAGE_ROWS) - 1);
    this.page = Math.min(this.page, last);
    const start = this.page * PAGE_ROWS;
    const shown = rows.slice(start, start + PAGE_ROWS);
    this.body.replaceChildren(...shown.map((row) => (row.cells ? this.row(row) : this.newRow(row))));
    const turn = (text, page) => button(text, () => this.turnTo(page, text), { hidden: page < 0 || page > last });
    const range = last ? `${start + 1}–${start + shown.length} of ` : "";
    this.pager.replaceChildren(make("span", { className: "dim" }, range + count(rows.length, "row")), turn("Previous", this.page - 1), turn("Next", this.page + 1));
  }

  turnTo(page, pressed) {
    this.page = page;
    this.draw();
    this.body.closest(".grid").scrollTop = 0;
    const buttons = [...this.pager.querySelectorAll("button:not([hidden])")];
    (buttons.find((one) => one.textContent === pressed) ?? buttons[0]).focus({ preventScroll: true });
  }

  row(row) {
    const { owner } = this;
    const isTheirs = row.index === undefined;
    const cells = this.part.columns.map((column, at) => make("td", {}, isTheirs
      ? make("div", { className: `cell ${column.kind}` }, make("span", { className: "lines" }, row.cells[at].text))
      : owner.cell(column, row.cells[at], this.pathOf(row, column), `${column.label}, row ${row.index + 1}`)));
    const end = make("td", {}, isDisputed(row) && make("small", {}, `${isTheirs ? owner.sheet.second : owner.sheet.first} only`));
    const element = make("tr", {}, make("td", {}, isTheirs ? "" : row.index + 1), ...cells, end);
    const [set, key] = isTheirs ? [owner.taken, row.dispute] : [owner.removed, JSON.stringify(this.pathOf(row))];
    const toggle = button("", () => {
      if (!set.delete(key)) set.add(key);
      mark();
      owner.store();
    }, { className: "link" });
    const mark = () => {
      const isOut = set.has(key) !== isTheirs;
      element.classList.toggle("out", isOut);
      toggle.textContent = isOut ? (isTheirs ? "Add" : "Keep") : "Remove";
      toggle.ariaLabel = `${toggle.textContent} ${isTheirs ? `the row ${row.cells[0].text}` : `row ${row.index + 1}`}`;
    };
    element.classList.toggle("disputed", isDisputed(row));
    if (owner.sheet.editable) end.append(toggle);
    mark();
    return element;
  }

  newRow(entry) {
    const cells = this.part.columns.map((column) => {
      const name = column.path.at(-1);
      const input = control(column, [Object.hasOwn(entry[1], name) ? entry[1][name] : ""], `${column.label}, new row`);
      input.oninput = () => {
        entry[1][name] = input.value;
        this.owner.store();
      };
      return make("td", {}, make("div", { className: `cell changed ${column.kind}` }, input));
    });
    const remove = button("Remove", () => {
      this.owner.added.splice(this.owner.added.indexOf(entry), 1);
      this.owner.store();
      this.draw();
    }, { className: "link" });
    return make("tr", {}, make("td", {}, "New"), ...cells, make("td", {}, remove));
  }

  add() {
    this.owner.added.push([this.part.path, {}]);
    this.owner.store();
    this.page = Infinity;
    this.draw();
    $("input, select, textarea", this.body.lastChild).focus();
  }
}

// A toast goes away, and a list of faults must stay while they are mended.
on("htmx:afterRequest", "form:has(result-sheet)", (form, { detail }) => {
  const note = $("[data-refusal]", form);
  note.hidden = detail.xhr.status !== 422;
  if (!note.hidden) note.textContent = JSON.parse(detail.xhr.responseText).detail;
});
