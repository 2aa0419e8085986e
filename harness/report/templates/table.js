// The case table and its controls. A control changes the address, and the table is drawn from the address alone.

const PAGE = 50; // only one page of rows is ever in the document
const SHOWN = ["case_id", "mode", "status", "api", "dtype", "shape", "causes", "evidence", "closer", "error", "max_ulp"];
const HEADINGS = { error: "error (epsilons)" };
// Where the table is too wide these go, in this order. The column that it is sorted by never does.
const DISPENSABLE = ["closer", "evidence", "error", "shape", "dtype", "api", "causes", "max_ulp", "status"];
const VISITED = { visited: true }; // marks an entry of the history, which an address from outside lacks
const table = byId("table");
let view = readView();
let listed = { address: null, rows: [] };
let drawn = null; // the address that the table shows
let isTyping = false;

const classesOf = (name) => (NUMERIC.includes(name) ? `${name} number` : name);
const sortsOf = (name) => (NUMERIC.includes(name) ? [`-${name}`, name] : [name, `-${name}`]); // the worst come first

function fitColumns() {
  const sortedBy = view.sort.replace(/^-/, "");
  const lines = [...table.rows].filter((line) => line.className !== "detail");
  const cellsOf = (name) => lines.map((line) => line.cells[SHOWN.indexOf(name)]);
  const isTooWide = () => table.offsetWidth > table.parentNode.clientWidth;
  table.classList.remove("tight");
  for (const name of SHOWN) {
    for (const cell of cellsOf(name)) {
      cell.hidden = false;
      cell.classList.toggle("sorted", name === sortedBy);
    }
  }
  for (const name of DISPENSABLE) {
    if (name !== sortedBy && isTooWide()) for (const cell of cellsOf(name)) cell.hidden = true;
  }
  table.classList.toggle("tight", isTooWide());
}

function go(changes, replace = false) {
  history[replace ? "replaceState" : "pushState"](VISITED, "", addressOf({ ...view, page: 1, open: "", ...changes }));
  draw();
}

function toggle(row) {
  const top = () => byId(`case-${keyOf(row)}`).getBoundingClientRect().top;
  const before = top();
  go({ page: view.page, open: view.open === keyOf(row) ? "" : keyOf(row) });
  byId(`case-${keyOf(row)}`).focus({ preventScroll: true });
  scrollBy(0, top() - before); // closing a case above would move this one from under the pointer
}

function drawRow(body, row) {
  const [line, isOpen] = [add(body, "tr"), keyOf(row) === view.open];
  addButton(add(line, "td"), field(row, "case_id"), () => toggle(row), { id: `case-${keyOf(row)}`, "aria-expanded": isOpen });
  for (const name of SHOWN.slice(1)) {
    const value = field(row, name);
    const text = NUMERIC.includes(name) ? numberText(value) : name === "causes" ? value.replaceAll("+", ", ") : value;
    add(line, "td", text, { class: `${classesOf(name)} ${name === "status" ? value : ""}`, title: text });
  }
  if (isOpen) describe(add(add(add(body, "tr", "", { class: "detail" }), "td", "", { colspan: SHOWN.length }), "div"), row);
}

function drawControls() {
  if (byId("search").value !== view.q) byId("search").value = view.q;
  for (const key of MENUS) {
    const label = view.labels.find((each) => splitLabel(each)[0] === key && allLabels.has(each));
    byId(`filter-${key}`).value = label ? splitLabel(label)[1] : "";
  }
  byId("sort").value = view.sort;
  const chosen = byId("chosen");
  const drop = (changes) => {
    go(changes);
    byId("search").focus({ preventScroll: true });
  };
  chosen.replaceChildren();
  for (const label of view.labels) {
    const others = view.labels.filter((other) => other !== label);
    addButton(chosen, `${label} \u00d7`, () => drop({ labels: others }), { "aria-label": `Remove the filter ${label}` });
  }
  if (view.labels.length || view.q) addButton(chosen, "Show all", () => drop({ labels: [], q: "" }));
  SHOWN.forEach((name, index) => {
    const order = view.sort === name ? "ascending" : view.sort === `-${name}` ? "descending" : "none";
    table.tHead.rows[0].cells[index].setAttribute("aria-sort", order);
  });
}

function draw() {
  [view, drawn, isTyping] = [readView(), location.hash, false];
  const address = addressOf({ ...view, page: 1, open: "" });
  if (listed.address !== address) listed = { address, rows: rowsOf(view) };
  const { rows } = listed;
  const isAskedFor = (row) => keyOf(row).startsWith(view.open); // the start of an id will do
  const opened = view.open ? rows.findIndex(isAskedFor) : -1;
  byId("notice").hidden = !view.open || opened >= 0;
  if (opened >= 0) view.open = keyOf(rows[opened]);
  else if (view.open) {
    const isElsewhere = data.rows.some(isAskedFor);
    byId("notice").textContent = isElsewhere ? `The filters leave out the case ${view.open}.` : `This run has no case ${view.open}.`;
  }
  const pages = Math.max(1, Math.ceil(rows.length / PAGE));
  view.page = opened < 0 ? Math.min(view.page, pages) : Math.floor(opened / PAGE) + 1;
  const [first, last] = [(view.page - 1) * PAGE, Math.min(view.page * PAGE, rows.length)];
  table.tBodies[0].replaceChildren();
  for (const row of rows.slice(first, last)) drawRow(table.tBodies[0], row);
  const [from, to, total] = [first + 1, last, rows.length].map((count) => count.toLocaleString("en"));
  byId("position").textContent = rows.length ? `${from} to ${to} of ${total}` : "No case matches.";
  byId("previous").disabled = view.page === 1;
  byId("next").disabled = view.page === pages;
  drawControls();
  fitColumns();
}

function reveal() {
  const opened = byId(`case-${view.open}`);
  (opened ?? byId("cases")).scrollIntoView();
  (opened ?? byId("cases")).focus({ preventScroll: true });
}

function followLink(event) {
  const address = event.target.closest("a")?.getAttribute("href");
  if (!address || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const section = byId(address.slice(1));
  if (section) {
    history.pushState(VISITED, ""); // the address keeps its filters, and Back returns to this place
    section.scrollIntoView();
    section.focus({ preventScroll: true });
    return;
  }
  history.pushState(VISITED, "", address);
  draw();
  reveal();
}

for (const key of MENUS) {
  const choose = () => {
    const others = view.labels.filter((label) => splitLabel(label)[0] !== key);
    go({ labels: menu.value ? [...others, `${key}=${menu.value}`] : others });
  };
  const menu = add(add(byId("filters"), "label", key), "select", "", { id: `filter-${key}`, autocomplete: "off", onchange: choose });
  add(menu, "option", "all", { value: "" });
  const values = [...allLabels].map(splitLabel).filter(([its]) => its === key).map(([, value]) => value);
  for (const value of values.sort()) add(menu, "option", value, { value });
}
// A column that does not fit has no heading to click.
const sortMenu = add(add(byId("filters"), "label", "sort"), "select", "", { id: "sort", autocomplete: "off", onchange: () => go({ sort: sortMenu.value }) });
add(sortMenu, "option", "as run", { value: "" });
for (const name of SHOWN) {
  const [first, second] = sortsOf(name);
  for (const sort of [first, second]) add(sortMenu, "option", `${name} ${sort === name ? "\u2191" : "\u2193"}`, { value: sort });
  const heading = add(table.tHead.rows[0], "th", "", { scope: "col", class: classesOf(name) });
  addButton(heading, HEADINGS[name] ?? name, () => go({ sort: view.sort === first ? second : first }));
}
byId("previous").onclick = () => go({ page: view.page - 1 });
byId("next").onclick = () => go({ page: view.page + 1 });
byId("search").oninput = () => {
  go({ q: byId("search").value }, isTyping); // Back undoes a whole search, not one letter
  isTyping = true;
};
document.onclick = followLink;
onresize = fitColumns;

function arrive() {
  history.replaceState(VISITED, "");
  draw();
  if (location.hash.includes("=")) reveal();
}

onpopstate = (event) => {
  if (!event.state) return arrive(); // a link from elsewhere, or a typed address
  if (location.hash === drawn) return;
  draw();
  if (view.open) reveal();
};
arrive();
