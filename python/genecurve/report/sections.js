// The charts that do not depend on the chosen gene.

const MOST_LABELLED = 60;
const dotKeys = ({ legend }) => legend.map((name, colour) => ({ name, colour, isDot: true }));
const fillOf = (chart, i) => colourOf({ colour: chart.groups[i] });
const hint = (...words) => svg("title", {}, words.join(": "));
// Spreads dots that share a place, the same way on every visit.
const jitter = (i) => (((i * 0.618) % 1) - 0.5) * 0.44;

function drawLines({ title, across, up, lines }) {
  const tracks = lines.map(({ name }, colour) => ({ name, colour }));
  const heights = lines.flatMap((line) => [0, ...line.values, ...line.lower, ...line.upper]);
  const [chart, x, y] = framed({
    title,
    showsTitle: true,
    legend: tracks,
    across: numberAxis(across, lines.flatMap((line) => line.times), 0.01),
    up: numberAxis(up, heights, 0.03),
    height: 270,
  });
  lines.forEach(({ times, values, lower, upper }, i) => {
    const points = (own) => own.flatMap((v, j) => (v === null ? [] : `${x(times[j])},${y(v)}`));
    chart.append(bandOf(tracks[i], points(lower), points(upper)));
    chart.append(lineOf(tracks[i], points(values)));
  });
  return chart;
}

function drawDots(dots) {
  const { title, names, values, levels, marked } = dots;
  const across = levels
    ? labelAxis(dots.across, levels)
    : numberAxis(dots.across, dots.places, 0.08);
  const up = numberAxis(dots.up, values, 0.08);
  const legend = across.fits ? [] : dotKeys(dots);
  const [chart, x, y] = framed({ title, showsTitle: true, legend, across, up, height: 320 });
  const known = [...names.keys()].filter((i) => values[i] !== null && dots.places[i] !== null);
  const placeOf = (i) => [x(dots.places[i] + (levels ? jitter(i) : 0)), y(values[i])];
  const r = names.length > 200 ? 2 : 4;
  const taken = known.map(placeOf).map(([cx, cy]) => [cx - r, cy - r, cx + r, cy + r]);
  for (const i of known) {
    const [cx, cy] = placeOf(i);
    const ring = marked.includes(i) ? { stroke: INK, "stroke-width": 2 } : {};
    const about = hint(names[i], dots.legend[dots.groups[i]]);
    const look = { fill: fillOf(dots, i), opacity: 0.85, ...ring };
    chart.append(svg("circle", { cx, cy, r, ...look }, about));
  }
  const others = known.length > MOST_LABELLED ? [] : known.filter((i) => !marked.includes(i));
  for (const i of [...marked.slice(0, MOST_LABELLED), ...others]) {
    chart.append(nameBeside(shortened(names[i], 28), placeOf(i), taken, marked.includes(i)));
  }
  return chart;
}

/** On a free side of its dot. With none free, only a name that matters is written. */
function nameBeside(name, [x, y], taken, matters) {
  const width = widthOf(name, 10);
  const corners = [[6, -5], [-6 - width, -5], [-width / 2, -16], [-width / 2, 6]];
  const boxes = corners
    .map(([right, down]) => [x + right, y + down, x + right + width, y + down + 10])
    .filter(([left, , right]) => left > 50 && right < WIDTH);
  const areApart = (a, b) => a[0] > b[2] || a[2] < b[0] || a[1] > b[3] || a[3] < b[1];
  const isFree = (own) => taken.every((other) => areApart(own, other));
  const box = boxes.find(isFree) ?? (matters ? boxes[0] : null);
  if (!box) return "";
  taken.push(box);
  const look = { "font-size": 10, fill: matters ? INK : FAINT };
  return svg("text", { x: box[0], y: box[3] - 1, ...look }, name);
}

const roomFor = (names, size) => highest(names.map((name) => widthOf(shortened(name, 24), size)));
const upright = (name, x, y, size) =>
  label(shortened(name, 24), {
    transform: `translate(${x + size / 3} ${y}) rotate(-90)`,
    "text-anchor": "end",
    "font-size": size,
  });

function drawBars(bars) {
  const { title, names, values } = bars;
  const size = Math.min(11, 470 / names.length);
  const isLabelled = names.length <= MOST_LABELLED;
  const high = 1.03 * highest([0, ...values]) || 1;
  const low = 1.03 * lowest([0, ...values]);
  const [chart, x, y] = framed({
    title,
    showsTitle: true,
    legend: dotKeys(bars),
    across: { name: isLabelled ? "" : bars.across, low: -0.6, high: names.length - 0.4, ticks: [] },
    up: { name: bars.up, low, high, ticks: ticks(low, high) },
    height: 220,
  });
  values.forEach((value, i) => {
    const [top, bottom] = [y(Math.max(value, 0)), y(Math.min(value, 0))];
    const box = { x: x(i - 0.42), y: top, width: x(0.84) - x(0), height: bottom - top };
    const about = hint(names[i], counted(value ?? ""));
    chart.append(svg("rect", { ...box, fill: fillOf(bars, i) }, about));
    if (isLabelled) chart.append(upright(names[i], x(i), y(low) + 4, size));
  });
  if (isLabelled) chart.viewBox.baseVal.height = y(low) + 10 + roomFor(names, size);
  return chart;
}

function drawMatrix(matrix) {
  const { title, names, rows } = matrix;
  const isLabelled = names.length <= MOST_LABELLED;
  const size = Math.min(11, 430 / names.length);
  const room = isLabelled ? roomFor(names, size) + 4 : 0;
  const [entries, start] = legendOf(matrix.legend.length > 1 ? dotKeys(matrix) : [], 22);
  const [left, top] = [room + 16, start + 4];
  const step = Math.min((WIDTH - left - 10) / names.length, 34);
  const bottom = top + step * names.length;
  const chart = newChart(WIDTH, bottom + 30, title);
  const apart = rows.flatMap((row, i) => row.filter((_, j) => i !== j));
  const [near, far] = [lowest(apart), highest(apart)];
  const shade = (share) => tint(1 - share, [8, 69, 148]);
  const cells = rows.flatMap((row, i) => [
    [fillOf(matrix, i), left - 12, top + i * step, 8, step],
    ...row.map((distance, j) => {
      const share = (distance - near) / (far - near || 1);
      const colour = i === j || distance === null ? "#cccccc" : shade(share);
      return [colour, left + j * step, top + i * step, step, step];
    }),
  ]);
  const named = (isLabelled ? names : []).map((name, i) => {
    const place = { x: room, y: top + (i + 0.5) * step + size / 3, "text-anchor": "end" };
    return label(shortened(name, 24), { ...place, "font-size": size });
  });
  const key = colourKey(left, bottom + 10, shade, ["alike", "far apart"]);
  const parts = [titleText(title), entries, painted(cells), named, key];
  return filled(chart, { class: "matrix" }, parts);
}

const DRAW = { lines: drawLines, dots: drawDots, bars: drawBars, matrix: drawMatrix };
document.querySelectorAll("#sections section").forEach((place, section) => {
  const { heading, charts, rows } = DATA.sections[section];
  const figures = charts.map((chart) => figureOf(DRAW[chart.kind](chart)));
  place.querySelector(".charts").append(...figures);
  const save = () => downloadCsv(heading, rows.map((row) => row.map(csvText)));
  if (rows) place.querySelector(".saving").append(action("Download (CSV)", save));
});
