"use strict";
// The numbers that the page carries. Users' text only ever enters the page as text nodes.

const byId = (id) => document.getElementById(id);
const DATA = JSON.parse(byId("data").textContent);
const MISSING = 255;

function bytes(text) {
  const letters = atob(text);
  return new Uint8Array(letters.length).map((_, i) => letters.charCodeAt(i));
}

/** A column's numbers, decoded when first used. */
function valuesOf(column) {
  return (column.decoded ??= new Float32Array(bytes(column.values).buffer));
}

/** What a test's genes are drawn from, decoded when first used. */
function pictureOf(test) {
  const picture = DATA.pictures[test.picture];
  if (picture.shares === undefined) {
    picture.shares = byId(`shares-${test.picture}`).textContent;
    picture.limits = new Float64Array(bytes(picture.limits).buffer);
  }
  return picture;
}

/** A gene's limits, its dots, and its mean, lower and upper bound on each track. */
function plotOf(picture, gene) {
  const [low, high] = picture.limits.subarray(2 * gene, 2 * gene + 2);
  const width = (picture.stride / 3) * 4;
  const own = picture.shares.slice(gene * width, (gene + 1) * width);
  const values = Array.from(bytes(own), (share) =>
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
  marks.decoded ??= [
    new Int32Array(bytes(marks.ends).buffer),
    new Float64Array(bytes(marks.places).buffer),
  ];
  const [ends, places] = marks.decoded;
  const start = ends[gene - 1] ?? 0;
  return Array.from({ length: ends[gene] - start }, (_, i) => places.subarray(3 * (start + i)));
}

const isFound = (test, gene) => (test.decoded ??= bytes(test.found))[gene] === 1;
const counted = (count) => count.toLocaleString("en");
const symbolOf = (gene) => DATA.symbols?.[gene] ?? "";
const labelOf = (gene) => symbolOf(gene) || DATA.genes[gene];
const titleOf = (gene) =>
  symbolOf(gene) ? `${symbolOf(gene)} (${DATA.genes[gene]})` : DATA.genes[gene];
const genesCounted = (count) => `${counted(count)} ${DATA.noun}${count === 1 ? "" : "s"}`;
const nameOf = (test) => test.name.replaceAll("_", " ");

function shown(column, gene) {
  const value = valuesOf(column)[gene];
  if (Number.isNaN(value)) return "";
  if (column.levels) return column.levels[value];
  if (Math.abs(value) >= 1000) return counted(Math.round(value));
  return String(Number(value.toPrecision(3)));
}

/** From the log, so that p-values too small for a double still show. */
function shownPvalue(column, gene) {
  const log = valuesOf(column)[gene];
  if (Number.isNaN(log)) return "";
  if (log === -Infinity) return "<1e-300";
  if (log >= -3) return (10 ** log).toPrecision(2);
  const exponent = Math.floor(log - Math.log10(0.995));
  return `${(10 ** (log - exponent)).toFixed(1)}e${exponent}`;
}

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS(byId("curve").namespaceURI, tag), attributes, children);
