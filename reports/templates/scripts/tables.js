// Every table sorts by any column, saves as CSV or LaTeX, and if long gets a filter.

const FILTER_FROM_ROWS = 8;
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

const SYNONYMS = {
  "half fp16 f16": "float16",
  "bf16 bfloat": "bfloat16",
  "float single fp32 f32": "float32",
  "double fp64 f64": "float64",
  "int i32": "int32",
  "long i64": "int64",
  fermi: "sm_20 sm_21",
  kepler: "sm_30 sm_32 sm_35 sm_37",
  maxwell: "sm_50 sm_52 sm_53",
  pascal: "sm_60 sm_61 sm_62",
  volta: "sm_70 sm_72",
  turing: "sm_75",
  ampere: "sm_80 sm_86 sm_87",
  ada: "sm_89",
  hopper: "sm_90",
  blackwell: "sm_100 sm_101 sm_103 sm_110 sm_120 sm_121",
};
const RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹";
const lowered = (digits) => [...digits].map((digit) => RAISED.indexOf(digit)).join("");
const wordsOf = (text) => text.toLowerCase().split(/\s+/).filter(Boolean);

// 65,536, 2¹⁶, 2^16 and 2**16 are all 65536.
const canonical = (text) =>
  text
    .toLowerCase()
    .replace(/(?<=\d),(?=\d{3}(?!\d))/g, "")
    .replace(/[⁰¹²³⁴-⁹]+/g, (digits) => `^${lowered(digits)}`)
    .replace(/\b2(?:\^|\*\*)(\d\d?)(?:\+(\d+))?\b/g, (_, power, more) => 2n ** BigInt(power) + BigInt(more ?? 0));

function spellings(word) {
  const key = Object.keys(SYNONYMS).find((names) => names.split(" ").includes(word));
  return [canonical(word), ...(key ? SYNONYMS[key].split(" ") : [])];
}

// A number, a dtype or a synonym must stand alone in the text. Any other word may be part of one.
function matcher(word) {
  const wanted = spellings(word);
  if (wanted.length === 1 && !/^(float|int)?\d+$/.test(wanted[0])) return (text) => text.includes(wanted[0]);
  const pattern = new RegExp(`(?<![a-z\\d.])(${wanted.join("|")})(?!\\d|\\.\\d)`);
  return (text) => pattern.test(text);
}

// A word that names architectures chooses their columns, and any other word chooses rows.
function applyFilter(table, typed) {
  const headers = [...table.tHead.rows[0].cells].map((cell) => cell.textContent);
  const targets = headers.map((header) => /^sm_\d+/.test(header));
  const tests = wordsOf(typed).map(matcher);
  const ofColumns = tests.filter((test) => headers.some((text, k) => targets[k] && test(text)));
  const ofRows = tests.filter((test) => !ofColumns.includes(test));
  const hidden = headers.map((text, k) => targets[k] && ofColumns[0] && !ofColumns.some((test) => test(text)));
  for (const row of table.rows) {
    if (targets.includes(true)) for (const cell of row.cells) cell.hidden = Boolean(hidden[cell.cellIndex]);
    if (row.parentNode === table.tHead) continue;
    const text = canonical([...row.cells].map((cell) => cell.textContent).join("\t"));
    row.hidden = !ofRows.every((test) => test(text));
  }
}

const shownTexts = (table) =>
  [...table.rows]
    .filter((row) => !row.hidden)
    .map((row) => [...row.cells].filter((cell) => !cell.hidden).map((cell) => cell.textContent.trim()));

function asCsv(rows) {
  const live = (text) => /^'*\s*[-+=@]/.test(text) && !/^-(inf|[\d.,]+(e[-+]?\d+)?)$/.test(text);
  const field = (text) => `"${live(text) ? "'" : ""}${text.replaceAll('"', '""').replaceAll("\xa0", " ")}"`;
  return `\ufeff${rows.map((row) => `${row.map(field).join()}\n`).join("")}`;
}

const LATEX = {
  "\\": "\\textbackslash{}", "~": "\\textasciitilde{}", "^": "\\textasciicircum{}", "\xa0": "~",
  "<": "$<$", ">": "$>$", "|": "$|$", "[": "{[}", "×": "$\\times$", "µ": "$\\mu$", "±": "$\\pm$",
  "≠": "$\\neq$", "∞": "$\\infty$", "†": "$^\\dagger$", "‡": "$^\\ddagger$", "–": "--", "₂": "$_2$",
  "✓": "$\\surd$", "✗": "$\\times$", "↻": "",
};

function asLatex(rows) {
  const field = (text) =>
    text.replace(/[⁰¹²³⁴-⁹]+|[^]/gu, (part) => {
      if (RAISED.includes(part[0])) return `$^{${lowered(part)}}$`;
      return "&%$#_{}".includes(part) ? `\\${part}` : (LATEX[part] ?? part);
    });
  const [head, ...body] = rows.map((row) => `${row.map(field).join(" & ")} \\\\`);
  const start = `\\begin{tabular}{${"l".repeat(rows[0].length)}}`;
  return [start, "\\hline", head, "\\hline", ...body, "\\hline", "\\end{tabular}\n"].join("\n");
}

function enlivenTable(wrapper) {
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
  const name = wrapper.closest("[id]").id;
  const bar = tools({
    CSV: () => save(`${name}.csv`, asCsv(shownTexts(table))),
    LaTeX: () => save(`${name}.tex`, asLatex(shownTexts(table))),
  });
  wrapper.append(bar);
  if (body.rows.length >= FILTER_FROM_ROWS || headers.length >= 12) {
    const input = element("input", { type: "search", placeholder: "Filter", ariaLabel: "Filter the table" });
    const count = element("small", { textContent: `${body.rows.length} rows` });
    input.addEventListener("input", () => {
      applyFilter(table, input.value);
      count.textContent = `${body.querySelectorAll("tr:not([hidden])").length} of ${body.rows.length} rows`;
    });
    wrapper.prepend(element("p", {}, input, " ", count));
  }
}
