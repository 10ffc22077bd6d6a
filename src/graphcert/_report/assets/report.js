// Every figure comes from Python; this only looks them up. Text enters the page as text alone.
"use strict";

const PAGE_ROWS = 15;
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

  function show() {
    const { keys, levels, counts, floors } = data.budgets[select.selectedIndex];
    const inputs = [...sliders.querySelectorAll("input")];
    const flips = inputs.map((input, i) => levels[i][input.value]);
    const count = inputs.reduce((part, input) => part[input.value], counts);
    inputs.forEach((input, i) => {
      input.nextSibling.textContent = grouped(flips[i]);
      input.setAttribute("aria-valuetext", flips[i]);
    });
    form.querySelector("output").textContent = data.percent[count];
    form.querySelector(".count").textContent = `${grouped(count)} of ${grouped(data.total)} ${data.noun}s`;
    const reachesFloor = floors?.some((least, i) => flips[i] !== 0 && count >= least[inputs[i].value]);
    form.querySelector(".remark").textContent = (!reachesFloor && data.remarks[count]) || "";
    const budget = keys.map((key, i) => `${key}=${flips[i]}`).join(",");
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

function graphTable(box, columns) {
  const isText = (column) => column.kind === "text" || column.kind === "outcome";
  const classOf = (column) => (isText(column) ? column.kind : `numeric ${column.kind}`);
  const search = box.querySelector("input");
  const [previous, next] = box.querySelectorAll(".tools button");
  const order = [...columns[0].values];
  let matches = order;
  let first = 0;
  for (const column of columns) column.atLeast = new Set(column.atLeast);

  const headers = columns.map((column) => element("th", { scope: "col", className: classOf(column) },
    element("button", { type: "button", onclick: () => sort(column) },
      ...(column.kind === "radius" ? [element("small", {}, "radius")] : []),
      ...breakable(column.title, /(?=\.)/))));
  box.querySelector("thead").append(element("tr", {}, ...headers));

  function show(start) {
    first = start;
    const rows = matches.slice(first, first + PAGE_ROWS);
    box.querySelector("tbody").replaceChildren(...rows.map((row) => element("tr", {},
      ...columns.map((column) => element("td", {
        className: column.kind === "outcome" ? column.values[row] : classOf(column),
      }, cellText(column, row))))));
    box.querySelector(".range").textContent = rows.length
      ? `${grouped(first + 1)}–${grouped(first + rows.length)} of ${grouped(matches.length)}`
      : "No graph matches";
    previous.disabled = first === 0;
    next.disabled = first + PAGE_ROWS >= matches.length;
  }

  function filter() {
    const wanted = search.value.trim().toLowerCase();
    const texts = columns.filter(isText);
    matches = order.filter((row) =>
      texts.some((column) => (column.values[row] ?? "").toLowerCase().includes(wanted)));
    show(0);
  }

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

  search.oninput = filter;
  previous.onclick = () => show(first - PAGE_ROWS);
  next.onclick = () => show(first + PAGE_ROWS);
  show(0);
}

document.body.classList.add("live");
for (const article of document.querySelectorAll("article")) {
  if (!article.querySelector("script")) continue;
  const data = JSON.parse(article.querySelector("script").textContent);
  if (data.budgets) budgetControl(article.querySelector(".control"), data);
  graphTable(article.querySelector(".graphs"), data.columns);
}
