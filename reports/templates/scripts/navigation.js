// The picker shows one panel at a time.

const picker = document.querySelector("#picker");
const panels = [...document.querySelectorAll(".panel")];

// Each menu offers only what exists under the choices to its left.
function showPanel() {
  let candidates = panels;
  for (const menu of picker.elements) {
    const offered = [...new Set(candidates.map((panel) => panel.dataset[menu.name]))];
    const chosen = offered.includes(menu.value) ? menu.value : offered[0];
    menu.replaceChildren(...offered.map((value) => new Option(value, value)));
    menu.value = chosen;
    candidates = candidates.filter((panel) => panel.dataset[menu.name] === chosen);
  }
  const [shown] = candidates;
  for (const panel of panels) panel.hidden = panel !== shown;
  const waiting = shown.querySelector("template");
  if (waiting) {
    waiting.replaceWith(waiting.content);
    shown.querySelectorAll(".table").forEach(enliven);
  }
}

if (picker) {
  picker.hidden = false;
  picker.addEventListener("change", showPanel);
  showPanel();
}

// A link to a folded source unfolds it.
function unfoldTarget() {
  const target = document.getElementById(location.hash.slice(1));
  for (let node = target; node; node = node.parentElement) {
    if (node instanceof HTMLDetailsElement) node.open = true;
  }
  target?.scrollIntoView();
}

addEventListener("hashchange", unfoldTarget);
unfoldTarget();
