// What all charts are made of. Each is one SVG that holds its own legend, so that it can be saved.

// Okabe and Ito's colours, which colour-blind readers can tell apart, then some more.
const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"];
COLOURS.push("#882255", "#999933", "#332288", "#44aa99", "#8c564b");
const DASHES = ["none", "7 4", "2 3", "8 3 2 3"];
const [INK, FAINT, AXIS, GRID] = ["#1c2530", "#5b6673", "#8793a0", "#e8ecf0"];
const FONT = "Helvetica, Arial, sans-serif";
const WIDTH = 560;
const MOST_IN_LEGEND = 24;

const colourOf = ({ colour }) => (colour < 0 ? "#555555" : COLOURS[colour % COLOURS.length]);
const strokeOf = (track) => ({
  fill: "none",
  stroke: colourOf(track),
  "stroke-width": 2.2,
  "stroke-linejoin": "round",
  "stroke-dasharray": DASHES[(track.dash ?? 0) % DASHES.length],
});
const label = (text, place) => svg("text", { "text-anchor": "middle", ...place }, text);

/** Names often share their start, so more of the end is kept. */
function shortened(text, most) {
  const [letters, start] = [[...text], Math.floor(most / 3)];
  if (letters.length <= most) return text;
  return [...letters.slice(0, start), "…", ...letters.slice(start + 1 - most)].join("");
}

const ruler = html("canvas").getContext("2d");
function widthOf(text, size = 12) {
  ruler.font = `${size}px ${FONT}`;
  return ruler.measureText(text).width;
}

function newChart(width, height, title) {
  const look = { "font-family": FONT, "font-size": 12, fill: FAINT };
  const viewBox = `0 0 ${width} ${height}`;
  return svg("svg", { viewBox, role: "img", "aria-label": title, ...look });
}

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

/** An axis that has room for these values, with a share of their range to spare. */
function numberAxis(name, values, share) {
  const [least, most] = [lowest(values), highest(values)].map((own) => (isFinite(own) ? own : 0));
  const margin = share * (most - least) || 0.5;
  const [low, high] = [least - margin, most + margin];
  return { name, low, high, ticks: ticks(low, high) };
}

/** Names that do not fit on it are left to the legend. */
function labelAxis(name, names) {
  const fits = names.every((own) => widthOf(own) * names.length < WIDTH - 100);
  const marks = fits ? names.map((own, i) => [i, own]) : [];
  return { name, low: -0.6, high: names.length - 0.4, ticks: marks, fits };
}

/** Its entries in rows from `top`, and where the last row ends. */
function legendOf(tracks, top) {
  let [x, y] = [4, top];
  const entries = tracks.slice(0, MOST_IN_LEGEND).map((track) => {
    const name = shortened(track.name, 60);
    const width = 42 + widthOf(name);
    if (x + width > WIDTH && x > 4) [x, y] = [4, y + 17];
    const key = track.isDot
      ? svg("circle", { cx: x + 17, cy: y + 8, r: 4, fill: colourOf(track) })
      : svg("path", { d: `M${x} ${y + 8}h24`, ...strokeOf(track) });
    const text = svg("text", { x: x + 28, y: y + 12, fill: INK }, name);
    x += width;
    return svg("g", { class: "key" }, key, text, svg("title", {}, track.name));
  });
  return [entries, tracks.length ? y + 20 : top];
}

/** A chart with its title, legend and axes, and the functions from values to places in it. */
function framed({ title, showsTitle = false, legend = [], across, up, height = 310 }) {
  const [entries, start] = legendOf(legend.length > 1 ? legend : [], showsTitle ? 22 : 0);
  const chart = newChart(WIDTH, start + height, title);
  const longest = highest([0, ...up.ticks.map(([, text]) => widthOf(text))]);
  const [left, right, top, bottom] = [32 + longest, WIDTH - 14, start + 10, start + height - 42];
  const scale = ({ low, high }, from, to) => (value) =>
    from + ((value - low) / (high - low)) * (to - from);
  const [x, y] = [scale(across, left, right), scale(up, bottom, top)];
  chart.append(
    ...(showsTitle ? [titleText(title)] : []),
    ...entries,
    ...up.ticks.flatMap(([value, text]) => [
      svg("path", { d: `M${left} ${y(value)}H${right}`, stroke: value ? GRID : "#c3cad2" }),
      label(text, { x: left - 6, y: y(value) + 4, "text-anchor": "end" }),
    ]),
    ...across.ticks.flatMap(([value, text]) => [
      svg("path", { d: `M${x(value)} ${bottom}v4`, stroke: AXIS }),
      label(text, { x: x(value), y: bottom + 18 }),
    ]),
    svg("path", { d: `M${left} ${bottom}H${right}`, stroke: AXIS }),
    label(across.name, { x: (left + right) / 2, y: bottom + 37 }),
    label(up.name, { transform: `translate(12 ${(top + bottom) / 2}) rotate(-90)` }),
  );
  return [chart, x, y];
}

const titleText = (text, y = 14) =>
  svg("text", { x: 4, y, fill: INK, "font-size": 14, "font-weight": "bold" }, text);

const bandOf = (track, lower, upper) =>
  svg("polygon", {
    class: "band",
    points: [...lower, ...upper.reverse()].join(" "),
    fill: colourOf(track),
    opacity: 0.18,
  });
const lineOf = (track, points) =>
  svg("polyline", { class: "mean", points: points.join(" "), ...strokeOf(track) });

/** Many cells as a few paths, one for each colour. `cells` holds [colour, x, y, width, height]. */
function painted(cells) {
  const paths = new Map();
  for (const [colour, ...box] of cells) {
    const [x, y, width, height] = box.map((own) => own.toFixed(2));
    paths.set(colour, `${paths.get(colour) ?? ""}M${x} ${y}h${width}v${height}h-${width}z`);
  }
  // The outline closes the seams between neighbours.
  return [...paths].map(([fill, d]) => svg("path", { d, fill, stroke: fill, "stroke-width": 0.6 }));
}

/** A share of the way from near white to a colour, in a few steps. */
function tint(share, end) {
  const step = Math.round(Math.min(Math.max(share, 0), 1) * 24) / 24;
  return `rgb(${end.map((channel) => Math.round(247 + step * (channel - 247))).join()})`;
}

/** A bar of the colours that shares from 0 to 1 have, between two words. */
function colourKey(x, y, colourAt, [first, last]) {
  const start = x + widthOf(first) + 6;
  const cells = Array.from({ length: 25 }, (_, i) => [colourAt(i / 24), start + 4 * i, y, 4, 10]);
  const word = (text, place) => svg("text", { x: place, y: y + 9 }, text);
  return svg("g", {}, word(first, x), painted(cells), word(last, start + 106));
}
