// Every figure comes from Python; this only looks them up. Text enters the page as text alone.
"use strict";

const PAGE_ROWS = 15;
const PAGE_MOLECULES = 3;
const SIGNS = { correct: "✓ ", wrong: "✕ ", abstains: "– ", answers: "" };
const collator = new Intl.Collator("en", { numeric: true });
const grouped = (value) => value.toLocaleString("en");

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function breakable(text, where) {
  return text.split(where).flatMap((part) => [part, element("wbr")]);
}

function budgetControl(form, data) {
  const select = form.querySelector("select");
  const sliders = form.querySelector(".sliders");
  select.append(...data.budgets.map(({ keys }) =>
    element("option", {}, keys.length > 1 ? `${keys.join(", ")} together` : keys[0])));
  select.selectedIndex = data.first;

  function show() {
    const { keys, levels, limits, counts, floors } = data.budgets[select.selectedIndex];
    const inputs = [...sliders.querySelectorAll("input")];
    const flips = inputs.map((input, i) => levels[i][input.value]);
    const at = (cells) => inputs.reduce((part, input) => part[input.value], cells);
    const [count, [floor, remark]] = [at(counts), at(floors)];
    inputs.forEach((input, i) => {
      input.nextSibling.textContent = grouped(flips[i]);
      input.setAttribute("aria-valuetext", flips[i]);
    });
    form.querySelector("output").textContent = data.percent[count];
    form.querySelector(".count").textContent = `${grouped(count)} of ${grouped(data.total)} ${data.noun}s`;
    form.querySelector(".floor").textContent = floor ? `floor ${floor}` : "";
    form.querySelector(".remark").textContent = remark;
    const budget = keys.map((key, i) => `${key}=${flips[i]}`).concat(limits).join(",");
    form.querySelector(".budget").replaceChildren(...breakable(budget, /(?<=,)/));
  }

  function build() {
    const { labels, levels, start } = data.budgets[select.selectedIndex];
    sliders.replaceChildren(...labels.map((label, i) => element("label", {},
      element("span", {}, label),
      element("input", { type: "range", max: levels[i].length - 1, value: start[i], oninput: show }),
      element("b"))));
    show();
  }

  select.onchange = build;
  build();
}

function cellText(column, row) {
  if (column.texts) return column.texts[row];
  const value = column.values[row];
  if (value === null) return column.kind === "radius" ? "–" : "";
  if (column.kind === "outcome") return SIGNS[value] + value;
  if (column.kind === "bound") return value.toFixed(6);
  if (column.kind === "radius") return (column.atLeast.has(row) ? "≥ " : "") + grouped(value);
  return column.kind === "count" ? grouped(value) : String(value);
}

// Shows those of the items that match the box's filter, a page at a time. Returns what filters anew.
function pager(box, items, textsOf, size, draw) {
  const search = box.querySelector("input");
  const [previous, next] = box.querySelectorAll(".tools button");
  let matches = items;
  let first = 0;

  function show(start) {
    first = start;
    const shown = matches.slice(first, first + size);
    draw(shown);
    box.querySelector(".range").textContent = shown.length
      ? `${grouped(first + 1)}–${grouped(first + shown.length)} of ${grouped(matches.length)}`
      : "Nothing matches";
    previous.disabled = first === 0;
    next.disabled = first + size >= matches.length;
  }

  function filter() {
    const wanted = search.value.trim().toLowerCase();
    matches = items.filter((item) => textsOf(item).some((text) => text.toLowerCase().includes(wanted)));
    show(0);
  }

  search.oninput = filter;
  previous.onclick = () => show(first - size);
  next.onclick = () => show(first + size);
  show(0);
  return filter;
}

function graphTable(box, columns) {
  const isText = (column) => column.kind === "text" || column.kind === "outcome";
  const classOf = (column) => (isText(column) ? column.kind : `numeric ${column.kind}`);
  const order = [...columns[0].values];
  for (const column of columns) column.atLeast = new Set(column.atLeast);

  const headers = columns.map((column) => element("th", { scope: "col", className: classOf(column) },
    element("button", { type: "button", onclick: () => sort(column) },
      ...(column.kind === "radius" ? [element("small", {}, "radius")] : []),
      ...breakable(column.title, /(?=\.)/))));
  box.querySelector("thead").append(element("tr", {}, ...headers));

  const texts = columns.filter(isText);
  const textsOf = (row) => texts.map((column) => column.values[row] ?? "");
  const filter = pager(box, order, textsOf, PAGE_ROWS, (rows) =>
    box.querySelector("tbody").replaceChildren(...rows.map((row) => element("tr", {},
      ...columns.map((column) => element("td", {
        className: column.kind === "outcome" ? column.values[row] : classOf(column),
      }, cellText(column, row)))))));

  function sort(column) {
    const header = headers[columns.indexOf(column)];
    const sign = header.ariaSort === "ascending" ? -1 : 1;
    for (const other of headers) other.ariaSort = null;
    header.ariaSort = sign > 0 ? "ascending" : "descending";
    const number = (value) => (value === "all" ? Number.MAX_VALUE : value ?? -1);
    const compare = isText(column)
      ? (a, b) => collator.compare(a ?? "", b ?? "")
      : (a, b) => number(a) - number(b);
    order.sort((a, b) => sign * compare(column.values[a], column.values[b]) || a - b);
    filter();
  }
}

async function unpacked(image) {
  const bytes = Uint8Array.from(atob(image), (character) => character.charCodeAt(0));
  const svg = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
  return `data:image/svg+xml,${encodeURIComponent(svg)}`;
}

function gallery(box) {
  const cards = JSON.parse(box.querySelector("script").textContent);
  const textsOf = ({ title, figures }) => [title, ...figures.flatMap(({ smiles, caption }) => [smiles, caption])];

  function figure({ image, smiles, caption }) {
    const picture = element("img", { alt: smiles });
    if (image) unpacked(image).then((address) => { picture.src = address; });
    return element("figure", {}, picture, element("figcaption", {}, element("code", {}, smiles), caption));
  }

  pager(box, cards, textsOf, PAGE_MOLECULES, (shown) =>
    box.querySelector(".twins").replaceChildren(...shown.map(({ title, figures }) =>
      element("div", { className: "card" }, element("b", {}, title), element("div", {}, ...figures.map(figure))))));
}

document.body.classList.add("live");
// Not every browser lets a style unfold them.
addEventListener("beforeprint", () => document.querySelectorAll(".conditions").forEach((each) => { each.open = true; }));
document.querySelectorAll(".gallery").forEach(gallery);
for (const script of document.querySelectorAll("article > script")) {
  const data = JSON.parse(script.textContent);
  if (data.budgets) budgetControl(script.parentNode.querySelector(".control"), data);
  graphTable(script.parentNode.querySelector(".graphs"), data.columns);
}
