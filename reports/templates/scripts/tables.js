// Every table sorts by any column, and a long one gets a filter.

const FILTER_FROM_ROWS = 12;
const collator = new Intl.Collator("en", { numeric: true });

// Numbers come before text whichever way a column is sorted, so that blanks stay last.
function compare(a, b, sign) {
  const [aIsNumber, bIsNumber] = [typeof a === "number", typeof b === "number"];
  if (aIsNumber !== bIsNumber) return aIsNumber ? -1 : 1;
  return sign * (aIsNumber ? (a > b) - (a < b) : collator.compare(a, b));
}

function makeSortable(headers, sort) {
  headers.forEach((header, column) => {
    const button = document.createElement("button");
    button.type = "button";
    button.append(...header.childNodes);
    header.append(button);
    button.addEventListener("click", () => {
      const ascending = header.ariaSort !== "ascending";
      for (const other of headers) other.ariaSort = null;
      header.ariaSort = ascending ? "ascending" : "descending";
      sort(column, ascending ? 1 : -1);
    });
  });
}

const wordsOf = (text) => text.toLowerCase().split(/\s+/).filter(Boolean);

function addFilter(wrapper, body) {
  const bar = document.createElement("p");
  const input = document.createElement("input");
  const count = document.createElement("small");
  Object.assign(input, { type: "search", placeholder: "Filter", ariaLabel: "Filter the table" });
  const update = () => {
    const wanted = wordsOf(input.value);
    let shown = 0;
    for (const row of body.rows) {
      const text = wanted.length ? [...row.cells].map((cell) => cell.textContent).join(" ") : "";
      row.hidden = !wanted.every((word) => text.toLowerCase().includes(word));
      shown += !row.hidden;
    }
    count.textContent = `${shown} of ${body.rows.length} rows`;
  };
  input.addEventListener("input", update);
  update();
  bar.append(input, " ", count);
  wrapper.prepend(bar);
}

function enliven(wrapper) {
  const table = wrapper.querySelector("table");
  const body = table.tBodies[0];
  const headers = [...table.tHead.rows[0].cells];
  if (wrapper.matches(".wordy")) {
    for (const cell of body.querySelectorAll("td")) {
      cell.dataset.label = headers[cell.cellIndex].textContent.trim();
    }
  }
  makeSortable(headers, (column, sign) => {
    const key = ({ cells: { [column]: cell } }) =>
      "v" in cell.dataset ? Number(cell.dataset.v) : cell.textContent;
    body.append(...[...body.rows].sort((a, b) => compare(key(a), key(b), sign)));
  });
  if (body.rows.length >= FILTER_FROM_ROWS) addFilter(wrapper, body);
}

document.querySelectorAll(".table").forEach(enliven);
