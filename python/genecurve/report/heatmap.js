// The heatmap of the table's first genes, and the histogram of a test's p-values.

const HEATMAP = { genes: 50, row: 13, width: 760 };
const average = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;

/** A gene's tracks as z-scores. How far below 2% of its peak a count falls is noise. */
function profileOf(picture, gene) {
  const plot = plotOf(picture, gene);
  // Groups show their samples, and curves their fit.
  const dotsOn = (_, t) => plot.dots.filter((_, i) => picture.dots.tracks[i] === t);
  const mean = picture.grouped && plot.dots.length ? picture.tracks.map(dotsOn) : plot.mean;
  const known = (tracks) => tracks.flat().filter(Number.isFinite);
  const floor = 0.02 * highest(known(mean));
  const links = mean.map((own) => own.map((v) => (picture.counts ? Math.log(v + floor) : v)));
  const centre = average(known(links));
  const spread = Math.sqrt(average(known(links).map((link) => (link - centre) ** 2))) + 1e-12;
  const tracks = links.map((own) => own.map((link) => (link - centre) / spread));
  // Genes are ordered by the middle of their high stretch.
  const weights = tracks.flat().map((z) => Math.max(z || 0, 0) ** 4);
  const times = picture.tracks.flatMap(({ times }, t) => tracks[t].map((_, i) => times[i] ?? t));
  const place = average(weights.map((weight, i) => weight * times[i])) / average(weights);
  return { tracks, place: place || 0 };
}

const heatOf = (z) =>
  Number.isNaN(z) ? "#cccccc" : tint(Math.abs(z) / 2.2, z > 0 ? [178, 24, 43] : [33, 102, 172]);

/** From 0 to 1: where each value of a track starts, and where the last one ends. */
function edgesOf(picture, { times }, count) {
  if (picture.grouped || !(times.at(-1) > times[0])) {
    return Array.from({ length: count + 1 }, (_, i) => i / count);
  }
  const share = (time) => (time - times[0]) / (times.at(-1) - times[0]);
  const between = times.slice(1).map((time, i) => share((time + times[i]) / 2));
  return [0, ...between, 1];
}

function drawHeatmap(picture, rows, title) {
  const { tracks, grouped } = picture;
  const left = highest(rows.map(({ name }) => widthOf(name, 11))) + 10;
  const gap = tracks.length > 36 ? 0 : 5;
  const sizes = tracks.map((_, t) => (grouped ? rows[0].tracks[t].length : 1));
  const unit = (HEATMAP.width - left - gap * tracks.length) / (average(sizes) * sizes.length);
  const names = tracks.map(({ name }) => (gap ? shortened(name, 30) : ""));
  const isCrowded = names.some((name, t) => widthOf(name) > sizes[t] * unit);
  const top = isCrowded ? highest(names.map((name) => widthOf(name))) + 10 : 22;
  const bottom = top + HEATMAP.row * rows.length;
  // Samples are named below their columns, if those are wide enough for a line of text.
  const sampleNames = (grouped && unit >= 10 && picture.dots.names) || [];
  const samples = sampleNames.map((own) => shortened(own, 30));
  const foot = bottom + (samples.length ? highest(samples.map((own) => widthOf(own, 10))) : 0);
  const chart = newChart(HEATMAP.width, foot + 46, title);
  const cells = [];
  let start = left;
  tracks.forEach((track, t) => {
    const width = sizes[t] * unit;
    const shares = edgesOf(picture, track, rows[0].tracks[t].length);
    const edges = shares.map((share) => start + share * width);
    rows.forEach((row, i) =>
      row.tracks[t].forEach((z, j) => {
        const size = [edges[j + 1] - edges[j], HEATMAP.row];
        cells.push([heatOf(z), edges[j], top + i * HEATMAP.row, ...size]);
      }),
    );
    const middle = start + width / 2;
    const transform = `translate(${middle + 4} ${top - 5}) rotate(-90)`;
    const place = isCrowded ? { transform, "text-anchor": "start" } : { x: middle, y: top - 7 };
    chart.append(label(names[t], { fill: INK, ...place }));
    const ownSamples = samples.filter((_, i) => picture.dots.tracks[i] === t);
    ownSamples.forEach((name, j) => {
      const turned = `translate(${(edges[j] + edges[j + 1]) / 2 + 3} ${bottom + 4}) rotate(-90)`;
      const look = { class: "sample", "font-size": 10, "text-anchor": "end" };
      chart.append(label(name, { transform: turned, ...look }));
    });
    if (!grouped && width > 70) {
      const small = { y: bottom + 13, "font-size": 10 };
      const end = (time, x, anchor) =>
        label(String(Number(time.toPrecision(4))), { x, "text-anchor": anchor, ...small });
      chart.append(end(track.times[0], start + 2, "start"));
      chart.append(end(track.times.at(-1), start + width - 2, "end"));
    }
    start += width + gap;
  });
  const named = rows.map(({ name }, i) => {
    const place = { x: left - 5, y: top + (i + 1) * HEATMAP.row - 3, "text-anchor": "end" };
    return label(name, { class: "name", "font-size": 11, fill: INK, ...place });
  });
  const key = colourKey(left, foot + 26, (share) => heatOf(4.4 * share - 2.2), ["low", "high"]);
  const below = { x: (left + HEATMAP.width) / 2, y: bottom + 35 };
  const axis = grouped ? "" : label(picture.axis, below);
  filled(chart, {}, [painted(cells), named, key, axis]);
  chart.onclick = ({ clientX, clientY }) => {
    const { y } = new DOMPoint(clientX, clientY).matrixTransform(chart.getScreenCTM().inverse());
    rows[Math.floor((y - top) / HEATMAP.row)]?.choose();
  };
  return chart;
}

/** Of the first genes among the listed rows that are significant, and that share a picture. */
function showHeatmap(sheet, listed, choose) {
  const list = sheet.list;
  const found = listed.filter((row) => isFound(sheet, row));
  const picture = found.length ? pictureOf(sheet, found[0]) : { tracks: [] };
  const rowOfGene = new Map();
  for (const row of picture.tracks.length ? found : []) {
    const gene = sheet.genes[row];
    if (pictureOf(sheet, row) === picture && !rowOfGene.has(gene)) rowOfGene.set(gene, row);
    if (rowOfGene.size === HEATMAP.genes) break;
  }
  const levels = sheet.pictures && found.length && columnOf(sheet, sheet.split_by);
  const level = levels ? ` in ${shown(levels, found[0])}` : "";
  const title = `Top ${list.noun}s${level}`;
  const panel = picture.grouped ? "is a group" : `is a fitted curve along ${picture.axis}`;
  const order = picture.grouped
    ? "ordered by the group in which they are high"
    : "in the order of their peaks";
  byId("heatmap-title").textContent = title;
  byId("heatmap-caption").textContent = rowOfGene.size
    ? `The first ${nounCounted(list, rowOfGene.size)} in the table above that have ` +
      `${sheet.criterion}, ${order}. Each panel ${panel}. ` +
      `Red is above a ${list.noun}'s own mean, and blue below.`
    : `No ${list.noun} in the table above has a curve and ${sheet.criterion}.`;
  const rows = [...rowOfGene].map(([gene, row]) => ({
    ...profileOf(picture, gene),
    name: shortened(labelOf(list, gene), 44),
    choose: () => choose(row),
  }));
  rows.sort((a, b) => a.place - b.place);
  const figure = rows.length ? figureOf(drawHeatmap(picture, rows, title), title) : "";
  byId("heatmap").replaceChildren(figure);
}

function showHistogram({ histogram: counts, list, title }) {
  byId("pvalues").hidden = !counts;
  if (!counts) return;
  const high = 1.03 * Math.max(...counts, 1);
  const [chart, x, y] = framed({
    title: "P-values",
    across: { low: 0, high: 1, ticks: ticks(0, 1), name: `p-value: ${title}` },
    up: { low: 0, high, ticks: ticks(0, high, 1), name: `${list.noun}s` },
    height: 220,
  });
  const width = x(1 / counts.length) - x(0) - 1;
  counts.forEach((count, i) => {
    const bar = { x: x(i / counts.length), y: y(count), width, height: y(0) - y(count) };
    chart.append(svg("rect", { ...bar, fill: COLOURS[0] }, hint(nounCounted(list, count))));
  });
  byId("histogram").replaceChildren(figureOf(chart));
}
