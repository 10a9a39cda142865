// The chosen gene: its plot, its sets, and what each test says of it.

const MOST_ANSWERS = 8;
const MOST_NAMED_SETS = 5;

function timeAxis({ grouped, axis, tracks, dots }) {
  if (grouped) return labelAxis(axis, tracks.map((track) => track.name));
  return numberAxis(axis, [...tracks.flatMap((track) => track.times), ...dots.times], 0.025);
}

function drawCurves(picture, gene, title) {
  const plot = plotOf(picture, gene);
  const up = numberAxis(picture.value, [plot.low, plot.high], 0.03);
  const across = timeAxis(picture);
  const [chart, x, y] = framed({
    title,
    legend: across.fits ? [] : picture.tracks,
    across,
    up: { ...up, ticks: ticks(plot.low, up.high) },
  });
  const [top, bottom] = [y(up.high), y(up.low)];
  const marks = [...picture.rules.map((time) => [time]), ...marksOf(picture, gene)];
  for (const [time, lower, upper] of marks) {
    const dashes = { class: "mark", stroke: FAINT, "stroke-dasharray": "3 3" };
    chart.append(svg("path", { d: `M${x(time)} ${top}V${bottom}`, ...dashes }));
    if (!(upper > lower)) continue;
    const d = `M${x(lower)} ${top}H${x(upper)}V${bottom}H${x(lower)}`;
    chart.append(svg("path", { d, fill: AXIS, opacity: 0.15 }));
  }
  // A group's one value is drawn as a short line.
  const points = ({ times }, values) =>
    values.flatMap((value, i) => {
      let places = picture.stepped ? times.slice(i, i + 2) : [times[i]];
      if (picture.grouped) places = [times[i] - 0.3, times[i] + 0.3];
      return Number.isNaN(value) ? [] : places.map((place) => `${x(place)},${y(value)}`);
    });
  picture.tracks.forEach((track, t) => {
    chart.append(bandOf(track, points(track, plot.lower[t]), points(track, plot.upper[t])));
  });
  const radius = plot.dots.length > 150 ? 1.8 : 2.8;
  plot.dots.forEach((value, i) => {
    if (Number.isNaN(value)) return;
    const track = picture.tracks[picture.dots.tracks[i]];
    const paint = { stroke: colourOf(track), fill: track.dash ? "white" : colourOf(track) };
    const cx = x(picture.dots.times[i] + (picture.grouped ? jitter(i) : 0));
    const about = picture.dots.names ? [hint(picture.dots.names[i])] : [];
    const look = { class: "dot", opacity: 0.65, ...paint };
    chart.append(svg("circle", { cx, cy: y(value), r: radius, ...look }, about));
  });
  picture.tracks.forEach((track, t) => chart.append(lineOf(track, points(track, plot.mean[t]))));
  return chart;
}

function answerOf(test, gene) {
  const about = test.columns.flatMap((column) => {
    const value = shown(column, gene);
    const isPlain = ["mean", "pvalue", "padj", "status"].includes(column.name);
    if (column.name === "comparison") return (test.names_comparison && value) || [];
    if (!value || !column.shown || isPlain || /^(direction|shrunk)/.test(column.name)) return [];
    return `${column.heading} ${value}`;
  });
  const padj = columnOf(test, "padj") && shown(columnOf(test, "padj"), gene);
  return html(
    "tr",
    {},
    html("th", { scope: "row" }, test.title),
    html("td", {}, about.join("; ")),
    html("td", { class: isFound(test, gene) ? "significant" : "" }, padj ? `padj ${padj}` : ""),
  );
}

/** A set's leading genes, or the sets that hold a gene. */
function detailsOf(sheet, row) {
  const [list, gene] = [sheet.list, sheet.genes[row]];
  const ranked = list.sheets[0];
  if (columnOf(ranked, "n_matched")) {
    const own = sheet === ranked ? row : ranked.genes.indexOf(gene);
    const cell = (name) => shown(columnOf(ranked, name), own);
    const leading = cell("leading_genes") && ` Leading genes: ${cell("leading_genes")}.`;
    const button = list === SETS ? [action("List its genes", () => listGenesOf(gene))] : [];
    return [`${cell("n_matched")} of its ${cell("size")} genes were scored.${leading} `, ...button];
  }
  const holding = SETS ? setsInOrder().filter((set) => membersOf(set).includes(gene)) : [];
  if (!holding.length) return [];
  const names = holding.slice(0, MOST_NAMED_SETS).map((set) => SETS.ids[set]);
  const more = holding.length - names.length;
  return [`In the gene sets ${names.join(", ")}${more ? ` and ${more} more` : ""}.`];
}

function showGene(sheet, row) {
  const [list, gene, picture] = [sheet.list, sheet.genes[row], pictureOf(sheet, row)];
  const cell = (name) => (columnOf(sheet, name) ? shown(columnOf(sheet, name), row) : "");
  const level = cell(sheet.split_by) && ` in ${cell(sheet.split_by)}`;
  const title = titleOf(list, gene) + (sheet.pictures ? level : "");
  const status = cell("status");
  byId("gene").textContent = ["ok", ""].includes(status) ? title : `${title} (${status})`;
  const chart = picture.tracks.length ? [figureOf(drawCurves(picture, gene, title), title)] : [];
  byId("curve").replaceChildren(...chart);
  byId("caption").textContent = picture.caption;
  byId("details").replaceChildren(...detailsOf(sheet, row));
  let tests = list.sheets.slice(1);
  if (tests.length > MOST_ANSWERS) tests = tests.filter((test) => pictureOf(test) === picture);
  byId("answers").tBodies[0].replaceChildren(...tests.map((test) => answerOf(test, gene)));
}
