// A browser for the rows of the tables that the page carries.

const SHOWN_ROWS = 200;
const BEFORE_FORMULA = /^'(?='*\s*[-+=@])/; // keeps a spreadsheet from running the text
const LAST_COLUMNS = /^(job|target|device|environment|flags|samples_us|trajectory|config|.*_hash)$/;

function parseCsv(text) {
  const rows = [];
  let row = [];
  for (const [, quoted, bare, end] of text.matchAll(/(?:"([^"]*(?:""[^"]*)*)"|([^,\n]*))([,\n])/gy)) {
    row.push(quoted === undefined ? bare : quoted.replaceAll('""', '"').replace(BEFORE_FORMULA, ""));
    if (end === "\n") {
      rows.push(row);
      row = [];
    }
  }
  return rows;
}

const browser = document.querySelector("#rows");
const controls = browser.querySelector("form");
let loaded = { columns: [], order: [], rows: [] };

function rowOf(tag, texts) {
  const row = document.createElement("tr");
  for (const text of texts) {
    row.appendChild(document.createElement(tag)).textContent =
      text.length > 120 ? `${text.slice(0, 120)}…` : text;
  }
  return row;
}

// A word matches anywhere in a row; `column=value` matches that column exactly.
function rowTest(word) {
  const [name, value] = word.split("=");
  const column = value === undefined ? -1 : loaded.columns.indexOf(name);
  if (column >= 0) {
    const wanted = spellings(value);
    return (row) => wanted.includes(canonical(row[column]));
  }
  const test = matcher(word);
  return (row) => test((row.text ??= canonical(row.filter((_, k) => !loaded.late[k]).join("\t"))));
}

function showRows() {
  const tests = wordsOf(controls.elements.filter.value).map(rowTest);
  const matching = loaded.rows.filter((row) => tests.every((test) => test(row)));
  const shown = matching.slice(0, SHOWN_ROWS);
  browser
    .querySelector("tbody")
    .replaceChildren(...shown.map((row) => rowOf("td", loaded.order.map((k) => row[k]))));
  browser.querySelector("[role=status]").textContent =
    `${matching.length} of ${loaded.rows.length} rows match; ${shown.length} are shown.`;
}

function sortKey(text) {
  const number = text === "" ? NaN : Number(text.replace(/^(-?)inf$/, "$1Infinity"));
  return Number.isNaN(number) ? text : number;
}

async function loadRows() {
  const name = controls.elements.table.value;
  if (!name || name === loaded.name) return showRows();
  const [columns, ...rows] = parseCsv(await unpack(document.querySelector(`[data-name="${name}"]`)));
  if (name !== controls.elements.table.value) return;
  const late = columns.map((column) => LAST_COLUMNS.test(column));
  const order = [...columns.keys()].sort((a, b) => late[a] - late[b]);
  loaded = { name, columns, late, order, rows };
  const header = rowOf("th", order.map((k) => columns[k]));
  makeSortable([...header.cells], (column, sign) => {
    rows.sort((a, b) => compare(sortKey(a[order[column]]), sortKey(b[order[column]]), sign));
    showRows();
  });
  browser.querySelector("thead").replaceChildren(header);
  showRows();
}

// The table and the filter are the address's query.
function showQuery(query) {
  const { table, filter } = controls.elements;
  table.value = query.get("table");
  table.selectedIndex = Math.max(table.selectedIndex, 0);
  filter.value = query.get("filter") ?? "";
  return loadRows();
}

controls.addEventListener("input", ({ target }) => {
  const address = `#rows?${new URLSearchParams(new FormData(controls))}`;
  if (target.name === "table") visit(address);
  else history.replaceState(history.state, "", address);
  loadRows();
});
controls.addEventListener("submit", (event) => event.preventDefault());
