// Downloads, and code to copy.

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const button = (text, onclick) => element("button", { type: "button", onclick }, text);
const tools = (actions) =>
  element("p", { className: "tools" }, "Save as", ...Object.entries(actions).map((each) => button(...each)));

function save(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function unpack(holder) {
  const bytes = Uint8Array.from(atob(holder.dataset.gzip), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

// Comments are most of what a kernel has to say, so they are set apart from its code.
function shadeComments(pre) {
  const hashed = /\.(py|ya?ml)$/.test(pre.dataset.file);
  const parts = pre.textContent.split(hashed ? /("""[^]*?"""|(?<!\S)#.*)/ : /(\/\*[^]*?\*\/|(?<!\S)\/\/.*)/);
  pre.replaceChildren(...parts.map((part, k) => (k % 2 ? element("i", {}, part) : part)));
}

function enlivenCode(block) {
  const pre = block.querySelector("pre");
  shadeComments(pre);
  const copy = button("Copy", async () => {
    getSelection().selectAllChildren(pre); // for Ctrl+C, where the page may not use the clipboard
    await navigator.clipboard?.writeText(pre.textContent).then(() => (copy.textContent = "Copied"), () => {});
  });
  block.append(copy);
}

for (const each of document.querySelectorAll("button[data-gzip]")) {
  each.onclick = async () => save(`${each.dataset.name}.csv`, await unpack(each));
}

for (const sweep of document.querySelectorAll(".sweep")) {
  const config = sweep.querySelector("pre.config").textContent;
  sweep.querySelector("button.config").onclick = () => save("sweep.yaml", config);
}
