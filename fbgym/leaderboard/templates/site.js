"use strict";
const FEWEST_ROWS_TO_FILTER = 6;

function element(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

// A cell with no number, such as a dash, goes last in either direction. The leader's gap is 0.
function comparison(header, direction) {
  const text = (row) => row.cells[header.cellIndex].textContent;
  if (!header.classList.contains("number")) {
    return (a, b) => direction * text(a).localeCompare(text(b), "en", { numeric: true });
  }
  const value = (row) => (text(row) === "best" ? 0 : parseFloat(text(row).replaceAll(",", "")));
  return (a, b) => isNaN(value(a)) - isNaN(value(b)) || direction * (value(a) - value(b)) || 0;
}

function makeSortable(table) {
  const headers = [...table.tHead.rows[0].cells];
  for (const header of headers) {
    const button = element("button", { title: "Sort" });
    button.append(...header.childNodes);
    header.append(button);
    button.addEventListener("click", () => {
      const before = header.getAttribute("aria-sort");
      const descending = before ? before === "ascending" : header.textContent.endsWith("↑");
      headers.forEach((each) => each.removeAttribute("aria-sort"));
      header.setAttribute("aria-sort", descending ? "descending" : "ascending");
      const body = table.tBodies[0];
      body.append(...[...body.rows].sort(comparison(header, descending ? -1 : 1)));
    });
  }
  table.classList.add("sortable");
}

function makeFilterable(table) {
  const input = element("input", { type: "search", placeholder: "Filter rows", ariaLabel: "Filter rows" });
  input.addEventListener("input", () => {
    for (const row of table.tBodies[0].rows) {
      const text = [...row.cells].map((cell) => cell.textContent).join(" ");
      row.hidden = !text.toLowerCase().includes(input.value.trim().toLowerCase());
    }
  });
  table.parentElement.before(input);
}

for (const table of document.querySelectorAll("table")) {
  makeSortable(table);
  if (table.tBodies[0].rows.length >= FEWEST_ROWS_TO_FILTER) makeFilterable(table);
}

for (const command of navigator.clipboard ? document.querySelectorAll("pre") : []) {
  const button = element("button", { textContent: "Copy" });
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(command.textContent);
    button.textContent = "Copied";
  });
  command.after(button);
}
