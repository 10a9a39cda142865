// A gene's plot, the heatmap and the histogram.

// Okabe and Ito's colours, which colour-blind readers can tell apart, then some more.
const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"];
COLOURS.push("#882255", "#999933", "#332288", "#44aa99", "#8c564b");
const DASHES = ["none", "7 4", "2 3", "8 3 2 3"];
const HEATMAP_GENES = 50;
const HEATMAP_ROW = 14;

const colourOf = (track) => (track.colour < 0 ? "#555555" : COLOURS[track.colour % COLOURS.length]);
const strokeOf = (track) => ({
  fill: "none",
  stroke: colourOf(track),
  "stroke-width": 2.2,
  "stroke-linejoin": "round",
  "stroke-dasharray": DASHES[track.dash % DASHES.length],
});

/** About five round numbers in a range, each with its label. */
function ticks(low, high, smallest = 0) {
  const rough = Math.max((high - low) / 6, smallest);
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((multiple) => multiple * unit >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, i) => {
    const value = Number(((first + i) * step).toPrecision(12));
    return [value, high >= 1e4 && step >= 1 ? counted(value) : String(value)];
  });
}

/** Clears a chart and draws its axes. Returns the functions from values to places. */
function axes(chart, across, up) {
  const { width, height } = chart.viewBox.baseVal;
  const longest = Math.max(...up.ticks.map(([, label]) => label.length));
  const [left, right, top, bottom] = [30 + 7 * longest, width - 14, 10, height - 42];
  const scale = ({ low, high }, start, end) => (value) =>
    start + ((value - low) / (high - low)) * (end - start);
  const [x, y] = [scale(across, left, right), scale(up, bottom, top)];
  const label = (text, place) => svg("text", { "text-anchor": "middle", ...place }, text);
  chart.replaceChildren(
    ...up.ticks.flatMap(([value, text]) => [
      svg("path", { d: `M${left} ${y(value)}H${right}`, stroke: "#e8ecf0" }),
      label(text, { x: left - 6, y: y(value) + 4, "text-anchor": "end" }),
    ]),
    ...across.ticks.flatMap(([value, text]) => [
      svg("path", { d: `M${x(value)} ${bottom}v4`, stroke: "#8793a0" }),
      label(text, { x: x(value), y: bottom + 18 }),
    ]),
    svg("path", { d: `M${left} ${bottom}H${right}`, stroke: "#8793a0" }),
    label(across.name, { x: (left + right) / 2, y: height - 5 }),
    label(up.name, { transform: `translate(12 ${(top + bottom) / 2}) rotate(-90)` }),
  );
  return [x, y];
}

function padded(low, high, share) {
  const margin = share * (high - low) || 0.5;
  return { low: low - margin, high: high + margin };
}

/** Names that do not fit on the axis are left to the legend. */
const namesFitAxis = ({ grouped, tracks }) =>
  grouped && tracks.every((track) => track.name.length * tracks.length < 64);

function timeAxis(picture) {
  if (picture.grouped) {
    const names = picture.tracks.map((track, i) => [i, namesFitAxis(picture) ? track.name : ""]);
    return { low: -0.6, high: names.length - 0.4, ticks: names, name: picture.axis };
  }
  const times = [...picture.tracks.flatMap((track) => track.times), ...picture.dots.times];
  const range = padded(Math.min(...times), Math.max(...times), 0.025);
  return { ...range, ticks: ticks(range.low, range.high), name: picture.axis };
}

function drawCurves(picture, gene) {
  const chart = byId("curve");
  chart.style.display = picture.tracks.length ? "" : "none";
  if (!picture.tracks.length) return;
  const plot = plotOf(picture, gene);
  const range = padded(plot.low, plot.high, 0.03);
  const up = { ...range, ticks: ticks(plot.low, range.high), name: picture.value };
  const [x, y] = axes(chart, timeAxis(picture), up);
  const [top, bottom] = [y(range.high), y(range.low)];
  const marks = [...picture.rules.map((time) => [time]), ...marksOf(picture, gene)];
  for (const [time, lower, upper] of marks) {
    const dashes = { class: "mark", stroke: "#5b6673", "stroke-dasharray": "3 3" };
    chart.append(svg("path", { d: `M${x(time)} ${top}V${bottom}`, ...dashes }));
    if (!(upper > lower)) continue;
    const d = `M${x(lower)} ${top}H${x(upper)}V${bottom}H${x(lower)}`;
    chart.append(svg("path", { d, fill: "#8793a0", opacity: 0.15 }));
  }
  // A group's one value is drawn as a short line.
  const points = ({ times }, values) =>
    values.flatMap((value, i) => {
      let places = picture.stepped ? times.slice(i, i + 2) : [times[i]];
      if (picture.grouped) places = [times[i] - 0.3, times[i] + 0.3];
      return Number.isNaN(value) ? [] : places.map((place) => `${x(place)},${y(value)}`);
    });
  picture.tracks.forEach((track, t) => {
    const outline = [...points(track, plot.lower[t]), ...points(track, plot.upper[t]).reverse()];
    const band = { points: outline.join(" "), fill: colourOf(track), opacity: 0.18 };
    chart.append(svg("polygon", { class: "band", ...band }));
  });
  const radius = plot.dots.length > 150 ? 1.8 : 2.8;
  plot.dots.forEach((value, i) => {
    const track = picture.tracks[picture.dots.tracks[i]];
    const paint = { stroke: colourOf(track), fill: track.dash ? "white" : colourOf(track) };
    const jitter = picture.grouped ? (((i * 0.618) % 1) - 0.5) * 0.44 : 0;
    const place = { cx: x(picture.dots.times[i] + jitter), cy: y(value), r: radius };
    chart.append(svg("circle", { class: "dot", opacity: 0.65, ...paint, ...place }));
  });
  picture.tracks.forEach((track, t) => {
    const line = { class: "mean", points: points(track, plot.mean[t]).join(" ") };
    chart.append(svg("polyline", { ...line, ...strokeOf(track) }));
  });
}

function drawLegend(picture) {
  const key = (track) => svg("svg", {}, svg("path", { d: "M0 5H26", ...strokeOf(track) }));
  const entries = picture.tracks.map((track) =>
    html("span", { title: track.name }, key(track), track.name),
  );
  byId("legend").replaceChildren(...(entries.length > 1 && !namesFitAxis(picture) ? entries : []));
  byId("caption").textContent = picture.caption;
}

function drawHistogram(test) {
  byId("pvalues").hidden = !test.histogram;
  if (!test.histogram) return;
  const [chart, counts] = [byId("histogram"), test.histogram];
  const high = 1.03 * Math.max(...counts, 1);
  const [x, y] = axes(
    chart,
    { low: 0, high: 1, ticks: ticks(0, 1), name: `p-value: ${nameOf(test)}` },
    { low: 0, high, ticks: ticks(0, high, 1), name: `${DATA.noun}s` },
  );
  const width = x(1 / counts.length) - x(0) - 1;
  counts.forEach((count, i) => {
    const bar = { x: x(i / counts.length), y: y(count), width, height: y(0) - y(count) };
    chart.append(svg("rect", { ...bar, fill: COLOURS[0] }, svg("title", {}, genesCounted(count))));
  });
}

/** A gene's tracks as z-scores. How far below 2% of its peak a count falls is noise. */
function profileOf(picture, gene) {
  const plot = plotOf(picture, gene);
  // Groups show their samples, and curves their fit.
  const dotsOn = (_, t) => plot.dots.filter((_, i) => picture.dots.tracks[i] === t);
  const mean = picture.grouped && plot.dots.length ? picture.tracks.map(dotsOn) : plot.mean;
  const known = (tracks) => tracks.flat().filter(Number.isFinite);
  const floor = 0.02 * Math.max(...known(mean));
  const links = mean.map((own) => own.map((v) => (picture.counts ? Math.log(v + floor) : v)));
  const average = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
  const centre = average(known(links));
  const spread = Math.sqrt(average(known(links).map((link) => (link - centre) ** 2))) + 1e-12;
  const tracks = links.map((own) => own.map((link) => (link - centre) / spread));
  // Genes are ordered by the middle of their high stretch.
  const weights = tracks.flat().map((z) => Math.max(z || 0, 0) ** 4);
  const times = picture.tracks.flatMap(({ times }, t) => tracks[t].map((_, i) => times[i] ?? t));
  const place = average(weights.map((weight, i) => weight * times[i])) / average(weights);
  return { gene, tracks, place: place || 0 };
}

function heatOf(z) {
  if (Number.isNaN(z)) return "#cccccc";
  const [share, end] = [Math.min(Math.abs(z) / 2.2, 1), z > 0 ? [178, 24, 43] : [33, 102, 172]];
  return `rgb(${end.map((channel) => 247 + share * (channel - 247)).join()})`;
}

function drawHeatmap(test, choose) {
  const [map, picture, ranks] = [byId("heatmap"), pictureOf(test), valuesOf(test.rank)];
  const top = DATA.genes
    .flatMap((_, gene) => (picture.tracks.length && isFound(test, gene) ? gene : []))
    .sort((a, b) => ranks[a] - ranks[b])
    .slice(0, HEATMAP_GENES);
  const panel = picture.grouped ? "is a group" : `runs along ${picture.axis}`;
  byId("heatmap-caption").textContent = top.length
    ? `The ${genesCounted(top.length)} with the strongest evidence in this test, in the order of ` +
      `their peaks. Each panel ${panel}. Red is above a ${DATA.noun}'s own mean, and blue below.`
    : `No ${DATA.noun} with a curve has ${test.criterion}.`;
  map.replaceChildren();
  if (!top.length) return;
  const rows = top.map((gene) => profileOf(picture, gene));
  rows.sort((a, b) => a.place - b.place);
  const show = ({ gene }) => {
    choose(gene);
    byId("gene").scrollIntoView({ block: "center" });
  };
  const names = rows.map((row) => {
    const button = html("button", { title: titleOf(row.gene) }, labelOf(row.gene));
    button.onclick = () => show(row);
    return button;
  });
  const panels = picture.tracks.map((track, t) => {
    const canvas = html("canvas", { width: rows[0].tracks[t].length, height: rows.length });
    const pen = canvas.getContext("2d");
    rows.forEach((row, i) =>
      row.tracks[t].forEach((z, j) => {
        pen.fillStyle = heatOf(z);
        pen.fillRect(j, i, 1, 1);
      }),
    );
    canvas.style.height = `${HEATMAP_ROW * rows.length}px`;
    canvas.onclick = ({ offsetY }) => show(rows[Math.floor(offsetY / HEATMAP_ROW)] ?? rows.at(-1));
    return canvas;
  });
  map.className = panels.length > 36 ? "packed" : panels.length > 5 ? "crowded" : "";
  const widths = panels.map(({ width }) => `minmax(0, ${picture.grouped ? width : 1}fr)`);
  map.style.gridTemplateColumns = `max-content ${widths.join(" ")}`;
  const titles = picture.tracks.map(({ name }) =>
    html("div", { class: "track", title: name }, name),
  );
  map.append(html("div"), ...titles, html("div", {}, ...names), ...panels);
}
