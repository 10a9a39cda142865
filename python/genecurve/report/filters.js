// Which of a sheet's rows are listed.

const MOST_CHOICES = 100;
const setsInOrder = () => (SETS.order ??= [...new Set(SETS.sheets[0].genes)]);

/** A menu: its `name`, what it says when unused, and its options as [text, test of a row]. */
function choiceOf(column, sheet) {
  if (!column) return null;
  const values = valuesOf(column);
  const rowOf = new Map();
  values.forEach((value, row) => rowOf.has(value) || Number.isNaN(value) || rowOf.set(value, row));
  if (rowOf.size < 2 || rowOf.size > MOST_CHOICES) return null;
  const options = [...rowOf].sort(([a], [b]) => a - b).map(([value, example]) => {
    const text = `${column.levels ? "" : `${column.heading} `}${shown(column, example)}`;
    return [text, () => carried(column.sheet, sheet, (row) => values[row] === value)];
  });
  return { name: column.name, unused: `any ${column.heading}`, options };
}

/** A test of the ranked table's rows, for another sheet: a gene passes if any of its rows does. */
function carried(from, to, passes) {
  if (from === to) return passes;
  const level = to.level === null ? null : columnOf(from, from.split_by);
  const isAlike = (row) => !level || shown(level, row) === to.level;
  const genes = new Set(from.genes.filter((_, row) => isAlike(row) && passes(row)));
  return (row) => genes.has(to.genes[row]);
}

/** The directions, such as "up", come before the shapes that also say when. */
function shapeChoice(sheet) {
  const [shapes, directions] = ["shape", "direction"].map((name) =>
    choiceOf(columnOf(sheet.list.sheets[0], name), sheet),
  );
  if (!shapes) return null;
  const isBroader = ([text]) => !shapes.options.some(([shape]) => shape === text);
  const broader = directions?.options.filter(isBroader) ?? [];
  return { ...shapes, options: [...broader, ...shapes.options] };
}

function signChoice(sheet) {
  if (!sheet.effect || !sheet.is_signed) return null;
  const effects = valuesOf(columnOf(sheet, sheet.effect));
  const options = [
    ["positive effects", () => (row) => effects[row] > 0],
    ["negative effects", () => (row) => effects[row] < 0],
  ];
  return { name: "sign", unused: "either sign", options };
}

function setChoice(sheet) {
  if (!SETS || sheet.list === SETS) return null;
  const options = setsInOrder().map((set) => [
    SETS.ids[set],
    () => {
      const members = new Set(membersOf(set));
      return (row) => members.has(sheet.genes[row]);
    },
  ]);
  return { name: "set", unused: "any gene set", options };
}

class Filters {
  constructor(changed) {
    this.changed = changed;
    this.chosen = new Map(); // The text of each menu's option, which outlasts a change of sheet.
    for (const id of ["search", "significant", "effect", "first-rows"]) byId(id).oninput = changed;
  }

  show(sheet) {
    const [list, ranked] = [sheet.list, sheet.list.sheets[0]];
    if (this.sheet?.list !== list) byId("search").value = "";
    this.sheet = sheet;
    list.names ??= list.ids.map((id, gene) =>
      [id, symbolOf(list, gene)].filter(Boolean).map((name) => name.toLowerCase()),
    );
    byId("search").placeholder = `Search, or paste a list of ${list.noun}s`;
    byId("criterion").textContent = `with ${sheet.criterion}`;
    byId("first-filter").hidden = sheet.genes.length <= list.ids.length;
    byId("first-filter").lastElementChild.textContent = `one row per ${list.noun}`;
    byId("effect-filter").hidden = !sheet.effect;
    if (sheet.effect) {
      const { heading } = columnOf(sheet, sheet.effect);
      byId("effect-name").textContent = sheet.is_signed ? `|${heading}|` : heading;
    }
    this.choices = [
      choiceOf(columnOf(sheet, sheet.split_by), sheet),
      choiceOf(columnOf(sheet, "comparison"), sheet),
      signChoice(sheet),
      shapeChoice(sheet),
      sheet.level === null ? choiceOf(columnOf(ranked, "change"), sheet) : null,
      choiceOf(columnOf(ranked, "cluster"), sheet),
      setChoice(sheet),
    ].filter(Boolean);
    byId("choices").replaceChildren(...this.choices.map((choice) => this.menu(choice)));
  }

  menu(choice) {
    const texts = choice.options.map(([text]) => text);
    const options = [choice.unused, ...texts].map((text) => html("option", {}, text));
    const menu = html("select", { name: choice.name, "aria-label": choice.unused }, options);
    const read = () => {
      choice.passes = choice.options[menu.selectedIndex - 1]?.[1]();
      menu.classList.toggle("in-use", menu.selectedIndex > 0);
    };
    menu.selectedIndex = texts.indexOf(this.chosen.get(choice.name)) + 1;
    read();
    menu.onchange = () => {
      this.chosen.set(choice.name, texts[menu.selectedIndex - 1]);
      read();
      this.changed();
    };
    return menu;
  }

  apply(order) {
    const sheet = this.sheet;
    const tests = this.choices.flatMap((choice) => choice.passes ?? []);
    if (byId("significant").checked) tests.push((row) => isFound(sheet, row));
    const least = byId("effect").valueAsNumber;
    if (sheet.effect && least > 0) {
      const effects = valuesOf(columnOf(sheet, sheet.effect));
      tests.push((row) => Math.abs(effects[row]) >= least);
    }
    if (byId("first-rows").checked) {
      const seen = new Set();
      tests.push((row) => !seen.has(sheet.genes[row]) && seen.add(sheet.genes[row]));
    }
    return this.searched(order).filter((row) => tests.every((passes) => passes(row)));
  }

  /** Names that hold the text, with an exact match first; failing that, the names in a list. */
  searched(order) {
    const query = byId("search").value.trim().toLowerCase();
    if (!query) return order;
    const namesOf = (row) => this.sheet.list.names[this.sheet.genes[row]];
    const rows = order.filter((row) => namesOf(row).some((name) => name.includes(query)));
    const isExact = (row) => namesOf(row).includes(query);
    if (rows.length) return [...rows.filter(isExact), ...rows.filter((row) => !isExact(row))];
    const wanted = new Set(query.split(/[\s,;]+/));
    return order.filter((row) => namesOf(row).some((name) => wanted.has(name)));
  }
}
