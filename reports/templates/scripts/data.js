// Downloads, and a browser for the rows of the tables that the page carries.

const SHOWN_ROWS = 200;
const BEFORE_FORMULA = /^'(?='*\s*[-+=@])/; // keeps a spreadsheet from running the text
const LAST_COLUMNS = /^(job|target|device|environment|flags|samples_us|trajectory|config|.*_hash)$/;

function save(name, text) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

function unpack(name) {
  const packed = document.querySelector(`[data-name="${name}"]`).dataset.gzip;
  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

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

for (const button of document.querySelectorAll("[data-gzip]")) {
  const { name } = button.dataset;
  button.addEventListener("click", async () => save(`${name}.csv`, await unpack(name)));
}

for (const sweep of document.querySelectorAll(".sweep")) {
  const config = sweep.querySelector(".config").textContent;
  sweep.querySelector("button").addEventListener("click", () => save("sweep.yaml", config));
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
function matcher(word) {
  const [name, value] = word.split("=");
  const column = value === undefined ? -1 : loaded.columns.indexOf(name);
  if (column >= 0) return (row) => row[column].toLowerCase() === value;
  return (row) => row.some((text) => text.toLowerCase().includes(word));
}

function showRows() {
  const tests = wordsOf(controls.elements.filter.value).map(matcher);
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
  const [columns, ...rows] = parseCsv(await unpack(name));
  if (name !== controls.elements.table.value) return;
  const late = (k) => LAST_COLUMNS.test(columns[k]);
  const order = [...columns.keys()].sort((a, b) => late(a) - late(b));
  loaded = { columns, order, rows };
  const header = rowOf("th", order.map((k) => columns[k]));
  makeSortable([...header.cells], (column, sign) => {
    rows.sort((a, b) => compare(sortKey(a[order[column]]), sortKey(b[order[column]]), sign));
    showRows();
  });
  browser.querySelector("thead").replaceChildren(header);
  showRows();
}

browser.addEventListener("toggle", loadRows, { once: true });
controls.elements.table.addEventListener("change", loadRows);
controls.elements.filter.addEventListener("input", showRows);
controls.addEventListener("submit", (event) => event.preventDefault());
