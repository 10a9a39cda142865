// The numbers of the genes, or of the gene sets. Each such list has sheets: the ranked table, and
// one for each test. A sheet's rows are numbered, and each belongs to one gene of its list.

const MISSING = 255;
const ARRAY_TYPES = { u1: Uint8Array, i4: Int32Array, f4: Float32Array, f8: Float64Array };
const [GENES, SETS] = DATA.lists;

function bytes(text) {
  const letters = atob(text);
  return new Uint8Array(letters.length).map((_, i) => letters.charCodeAt(i));
}

/** Decoded when first used. */
function arrayOf(stored) {
  return (stored.decoded ??= new ARRAY_TYPES[stored.type](bytes(DATA.arrays[stored.array]).buffer));
}

for (const list of DATA.lists) {
  for (const sheet of list.sheets) {
    sheet.list = list;
    sheet.genes = sheet.owners ? arrayOf(sheet.owners) : Int32Array.from(list.ids.keys());
    for (const column of sheet.columns) column.sheet = sheet;
  }
}

/** A number for each row of the column's sheet. That of a label is its place in `levels`. */
function valuesOf(column) {
  if (!column.values) {
    const stored = arrayOf(column);
    const byRow = () => Float64Array.from(column.sheet.genes, (gene) => stored[gene]);
    const own = column.per_gene ? byRow() : stored;
    const missing = (code) => (code === MISSING ? NaN : code);
    column.values = column.type === "u1" ? Float32Array.from(own, missing) : own;
  }
  return column.values;
}

const columnOf = (sheet, name) => sheet.columns.find((column) => column.name === name);
const isFound = (sheet, row) => arrayOf(sheet.found)[row] === 1;
const rankOf = (sheet, row) => (sheet.rank ? arrayOf(sheet.rank)[row] : row);
const symbolOf = (list, gene) => list.symbols?.[gene] ?? "";
const labelOf = (list, gene) => symbolOf(list, gene) || list.ids[gene];
const titleOf = (list, gene) =>
  symbolOf(list, gene) ? `${symbolOf(list, gene)} (${list.ids[gene]})` : list.ids[gene];
const nounCounted = (list, count) => `${counted(count)} ${list.noun}${count === 1 ? "" : "s"}`;
const pictureOf = (sheet, row) =>
  sheet.list.pictures[sheet.pictures ? arrayOf(sheet.pictures)[row] : sheet.picture];

/** A gene's limits, its dots, and its mean, lower and upper bound on each track. */
function plotOf(picture, gene) {
  const [low, high] = arrayOf(picture.limits).subarray(2 * gene, 2 * gene + 2);
  const width = (picture.stride / 3) * 4;
  picture.text ??= byId(`shares-${picture.shares}`).textContent;
  const values = Array.from(bytes(picture.text.slice(gene * width, (gene + 1) * width)), (share) =>
    share === MISSING ? NaN : low + (share / (MISSING - 1)) * (high - low),
  );
  let used = 0;
  const take = (count) => values.slice(used, (used += count));
  const [mean, lower, upper] = [0, 1, 2].map(() =>
    picture.tracks.map((track) => take(track.times.length)),
  );
  return { low, high, mean, lower, upper, dots: take(picture.dots.times.length) };
}

/** The time, lower bound and upper bound of each of a gene's own marks. */
function marksOf({ marks }, gene) {
  if (!marks) return [];
  const [ends, places] = [arrayOf(marks.ends), arrayOf(marks.places)];
  const start = ends[gene - 1] ?? 0;
  return Array.from({ length: ends[gene] - start }, (_, i) => places.subarray(3 * (start + i)));
}

/** The positions of a set's genes. */
function membersOf(set) {
  const ends = arrayOf(SETS.members.ends);
  return arrayOf(SETS.members.genes).subarray(ends[set - 1] ?? 0, ends[set]);
}

/** From the log, so that p-values too small for a double still show. */
function powerOfTen(log, digits) {
  if (log >= -3) return (10 ** log).toPrecision(digits);
  const [fraction, carried] = (10 ** (log - Math.floor(log))).toExponential(digits - 1).split("e");
  return `${fraction}e${Math.floor(log) + Number(carried)}`;
}

/** A cell as the page shows it. */
function shown(column, row) {
  const value = valuesOf(column)[row];
  if (Number.isNaN(value)) return "";
  if (column.levels) return (column.words ?? column.levels)[value];
  if (column.kind === "p") return value === -Infinity ? "<1e-300" : powerOfTen(value, 2);
  if (column.kind === "time") return String(Number(value.toFixed(Math.abs(value) < 100 ? 2 : 1)));
  if (!isFinite(value)) return value > 0 ? "∞" : "-∞";
  if (Math.abs(value) >= 1000) return counted(Math.round(value));
  return String(Number(value.toFixed(9) === "0.000000000" ? 0 : value.toPrecision(3)));
}

/** A cell as a file holds it. */
function written(column, row) {
  const value = valuesOf(column)[row];
  if (Number.isNaN(value)) return "";
  if (column.levels) return csvText(column.levels[value]);
  if (column.kind === "p") return value === -Infinity ? "0" : powerOfTen(value, 5);
  return String(column.type === "f8" ? value : Number(value.toPrecision(7)));
}
