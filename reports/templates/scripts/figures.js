// A figure's facets wrap to the page's width, and the whole saves as SVG or PDF.

// The browser writes the PDF: it prints the figure alone, as vectors, on a page of its size.
async function printAlone(src, width, height) {
  const image = element("img", { src, id: "printed", alt: "" });
  const style = element("style", {}, `#printed { display: none; }
    @page { size: ${width}in ${height}in; margin: 0; }
    @media print { body > * { display: none; } #printed { display: block; width: 100%; max-height: 99vh; } }`);
  document.body.append(image, style);
  await image.decode();
  addEventListener("afterprint", () => [image, style].forEach((each) => each.remove()), { once: true });
  print();
}

async function enlivenFigure(figure) {
  const whole = figure.querySelector("img");
  const count = Number(figure.dataset.facets);
  const [width, height] = figure.dataset.inches.split(" ").map(Number);
  const facets = Array.from({ length: count }, (_, k) =>
    element("img", {
      alt: k ? `${whole.alt} (continued)` : whole.alt,
      style: `aspect-ratio: ${width / count / height}; object-position: ${(100 * k) / (count - 1 || 1)}% 0`,
    }),
  );
  whole.replaceWith(...facets);
  figure.append(tools({ SVG: () => save(`${figure.id}.svg`, svg), PDF: () => printAlone(src, width, height) }));
  const svg = whole.src ? decodeURIComponent(whole.src.replace(/^[^,]*,/, "")) : await unpack(whole);
  const src = `data:image/svg+xml,${encodeURIComponent(svg)}`;
  for (const facet of facets) facet.src = src;
}
