// Saving a figure or a table.

const PIXELS_PER_UNIT = 4;

function download(name, extension, content, type) {
  const link = html("a", { download: `${name.replace(/[^\p{L}\p{N}+-]+/gu, "_")}.${extension}` });
  link.setAttribute("href", URL.createObjectURL(new Blob([content], { type })));
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** The chart as a file of its own: on white, at a size, and under its title. */
function standalone(chart, title) {
  const [copy, { width, height }] = [chart.cloneNode(true), chart.viewBox.baseVal];
  const top = title ? -24 : 0;
  const size = { width, height: height - top };
  copy.prepend(svg("rect", { y: top, ...size, fill: "white" }), title ? titleText(title, -8) : "");
  filled(copy, { viewBox: `0 ${top} ${width} ${size.height}`, ...size }, []);
  return new XMLSerializer().serializeToString(copy);
}

async function asPng(text) {
  const image = html("img", { src: `data:image/svg+xml,${encodeURIComponent(text)}` });
  await image.decode();
  const [width, height] = [image.width, image.height].map((own) => own * PIXELS_PER_UNIT);
  const canvas = html("canvas", { width, height });
  canvas.getContext("2d").drawImage(image, 0, 0, width, height);
  return new Promise((done) => canvas.toBlob(done));
}

/** A chart with its buttons. `title` is for one whose title is on the page, outside of it. */
function figureOf(chart, title = "") {
  const name = chart.getAttribute("aria-label");
  const saveSvg = () => download(name, "svg", standalone(chart, title), "image/svg+xml");
  const savePng = async () => download(name, "png", await asPng(standalone(chart, title)));
  const buttons = [action("SVG", saveSvg), action("PNG", savePng)];
  return html("figure", {}, chart, html("div", { class: "saving" }, "Download:", buttons));
}

/** An apostrophe stops a spreadsheet from running a name as a formula. */
function csvText(text) {
  const runs = /^\s*[=+@-]|^[\t\r]/.test(text) && !/^[-+]?[\d.]+$/.test(text);
  const safe = runs ? `'${text}` : text;
  return /[",;\t\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

function downloadCsv(name, rows) {
  // The mark tells a spreadsheet that the text is UTF-8.
  download(name, "csv", `\ufeff${rows.map((row) => row.join()).join("\n")}\n`, "text/csv");
}
