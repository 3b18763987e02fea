// An address is the id of any element. The page shows the view and the panel that hold it.
// Each entry of the history keeps the reader's place: how far down, and what was unfolded.

const menu = document.querySelector("nav button");
const picker = document.querySelector("#picker");
const views = [...document.querySelectorAll(".view")];
const panels = [...document.querySelectorAll(".panel")];
const folds = [...document.querySelectorAll("details")];
const enlivened = new Set();

function reveal(part, among) {
  for (const each of among) each.classList.toggle("shown", each === part);
  if (enlivened.has(part) || part.querySelector(".panel")) return;
  enlivened.add(part);
  part.querySelectorAll(".table").forEach(enlivenTable);
  part.querySelectorAll(".code").forEach(enlivenCode);
  part.querySelectorAll("figure").forEach(enlivenFigure);
}

// Each menu offers only what exists under the choices to its left.
function pick(wanted) {
  let candidates = panels;
  for (const choice of picker.elements) {
    const offered = [...new Set(candidates.map((panel) => panel.dataset[choice.name]))];
    const chosen = offered.includes(wanted[choice.name]) ? wanted[choice.name] : offered[0];
    choice.replaceChildren(...offered.map((value) => new Option(value, value)));
    choice.value = chosen;
    candidates = candidates.filter((panel) => panel.dataset[choice.name] === chosen);
  }
  reveal(candidates[0], panels);
  return candidates[0];
}

function keepPlace() {
  clearTimeout(keepPlace.timer);
  history.replaceState({ y: scrollY, open: folds.flatMap((fold, k) => (fold.open ? [k] : [])) }, "");
}

function visit(address) {
  keepPlace();
  if (address !== location.hash) history.pushState(null, "", address);
}

// Lengthen the page if it would be too short to stand at `y`.
function standAt(y) {
  document.body.style.minHeight = `${y + innerHeight}px`;
  scrollTo(0, y);
}

function show(place) {
  const [id, query] = location.hash.slice(1).split("?");
  const named = document.getElementById(id);
  const view = named?.closest(".view") ?? views[0];
  const target = view.contains(named) ? named : view;
  reveal(view, views);
  if (view.contains(picker)) pick((target.closest(".panel") ?? panels[0]).dataset);
  if (view.contains(browser)) showQuery(new URLSearchParams(query));
  for (const link of document.querySelectorAll("nav div a")) {
    link.ariaCurrent = link.hash === `#${view.id}` ? "page" : null;
  }
  document.querySelector("footer").hidden = !/[†‡]/.test(view.textContent);
  menu.textContent = view.dataset.title;
  menu.ariaExpanded = false;
  document.title = `reducelab: ${view.dataset.title}`;
  document.body.style.minHeight = "";
  if (place) {
    folds.forEach((fold, k) => (fold.open = place.open.includes(k)));
    return standAt(place.y);
  }
  const first = target.matches(".variant") && target.querySelector("details");
  for (let node = first || target; node; node = node.parentElement) {
    if (node instanceof HTMLDetailsElement) node.open = true;
  }
  if (target === view) scrollTo(0, 0);
  else target.scrollIntoView();
}

if (picker) {
  picker.hidden = false;
  picker.addEventListener("change", () => {
    const y = scrollY;
    standAt(y);
    visit(`#${pick(Object.fromEntries(new FormData(picker))).id}`);
    standAt(y);
    keepPlace();
  });
}

menu.onclick = () => (menu.ariaExpanded = menu.ariaExpanded !== "true");
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  visit(link.hash);
  show();
});
addEventListener("scroll", () => {
  clearTimeout(keepPlace.timer);
  keepPlace.timer = setTimeout(keepPlace, 150);
});
addEventListener("beforeunload", keepPlace);
addEventListener("popstate", () => show(history.state));
history.scrollRestoration = "manual";
const packed = [...document.querySelectorAll("tbody[data-gzip]")];
await Promise.all(packed.map(async (body) => (body.innerHTML = await unpack(body))));
show(history.state);
