// The table. Rows are made as they scroll into view.

const ROWS_AT_A_TIME = 100;

/** What the table shows: each field's heading, meaning, text and, if it has one, its column. */
function fieldsOf(sheet, showsAll) {
  const list = sheet.list;
  const name = (about, textOf) => ({
    ...about,
    isName: true,
    text: (row) => textOf(sheet.genes[row]),
  });
  const fields = [name(list.about.gene, (gene) => list.ids[gene])];
  if (list.symbols) fields.unshift(name(list.about.symbol, (gene) => symbolOf(list, gene)));
  const [lower, upper] = ["lower", "upper"].map((end) => columnOf(sheet, end));
  const columns = sheet.columns.filter((column) => showsAll || column.shown);
  if (!showsAll) columns.sort((a, b) => (a.place ?? 0) - (b.place ?? 0));
  for (const column of columns) {
    const { heading, meaning } = column;
    fields.push({ heading, meaning, column, text: (row) => shown(column, row) });
    if (column.name === sheet.effect && lower && !lower.shown && !showsAll) {
      const text = (row) => shown(lower, row) && `${shown(lower, row)} to ${shown(upper, row)}`;
      fields.push({ ...sheet.interval, column: lower, text });
    }
  }
  return fields;
}

class Table {
  /** `chosen` hears of the chosen row, and `listed` of all the rows that pass the filters. */
  constructor(chosen, listed) {
    this.tell = { chosen, listed };
    this.body = byId("genes").tBodies[0];
    this.filters = new Filters(() => this.filter());
    byId("all-columns").onchange = () => this.show(this.sheet);
    byId("download").onclick = () => this.download();
    const scroller = byId("scroller");
    scroller.onscroll = () => {
      if (scroller.scrollTop + 2 * scroller.clientHeight > scroller.scrollHeight) this.extend();
    };
    scroller.onkeydown = (event) => {
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (!step) return;
      event.preventDefault();
      this.chooseAt(this.listed.indexOf(this.chosen) + step);
    };
  }

  show(sheet) {
    this.sheet = sheet;
    this.fields = fieldsOf(sheet, byId("all-columns").checked);
    this.filters.show(sheet);
    const meanings = this.fields.map(({ heading, meaning }) => [
      html("dt", {}, heading),
      html("dd", {}, meaning),
    ]);
    byId("meanings").replaceChildren(...meanings.flat());
    this.sort(sheet.by_pvalue ? this.fields.find(({ column }) => column?.name === "pvalue") : null);
  }

  /** Missing values come last either way, and ties go by the sheet's own order. */
  sort(key, descending = false) {
    const headers = this.fields.map((field) => this.header(field, field === key, descending));
    byId("genes").tHead.replaceChildren(html("tr", {}, headers));
    const sign = descending ? -1 : 1;
    let first = () => 0;
    if (key?.column) {
      const values = valuesOf(key.column);
      first = (a, b) =>
        Number.isNaN(values[a]) - Number.isNaN(values[b]) || sign * (values[a] - values[b]);
    } else if (key) {
      const { compare } = new Intl.Collator("en", { numeric: true });
      first = (a, b) => !key.text(a) - !key.text(b) || sign * compare(key.text(a), key.text(b));
    }
    // A row with no rank comes last.
    const ranks = Array.from(this.sheet.genes, (_, row) => rankOf(this.sheet, row) + 1 || Infinity);
    this.order = [...ranks.keys()].sort((a, b) => first(a, b) || ranks[a] - ranks[b] || a - b);
    this.filter();
  }

  header(field, isKey, descending) {
    const kind = field.column?.kind ?? "label";
    const look = { scope: "col", title: field.meaning, class: kind === "label" ? "" : "number" };
    const header = html("th", look, html("button", {}, field.heading));
    if (isKey) header.setAttribute("aria-sort", descending ? "descending" : "ascending");
    header.onclick = () => {
      this.sort(field, isKey ? !descending : kind === "number");
      byId("genes").querySelector("[aria-sort] button").focus();
    };
    return header;
  }

  filter() {
    const { genes, list } = this.sheet;
    this.listed = this.filters.apply(this.order);
    const count = new Set(this.listed.map((row) => genes[row])).size;
    const rows = this.listed.length > count ? `, in ${counted(this.listed.length)} rows` : "";
    byId("count").textContent = `${counted(count)} of ${nounCounted(list, list.ids.length)}${rows}`;
    this.body.replaceChildren();
    byId("scroller").scrollTop = 0;
    this.extend();
    this.chooseAt(0);
    this.tell.listed(this.sheet, this.listed);
  }

  extend() {
    const [start, genes] = [this.body.rows.length, this.sheet.genes];
    this.listed.slice(start, start + ROWS_AT_A_TIME).forEach((row, i) => {
      const isRepeat = genes[row] === genes[this.listed[start + i - 1]];
      const cells = this.fields.map((field) => this.cell(field, row, isRepeat));
      const line = html("tr", { "aria-current": row === this.chosen }, cells);
      line.onclick = () => this.choose(row);
      this.body.append(line);
    });
  }

  cell({ column, text, isName }, row, isRepeat) {
    const cell = html("td", {}, text(row));
    if (isName || column.levels) cell.title = cell.textContent;
    else cell.classList.add("number");
    if (isName && isRepeat) cell.classList.add("repeated");
    if (column?.name.startsWith("padj") && valuesOf(column)[row] < Math.log10(0.05)) {
      cell.classList.add("significant");
    }
    return cell;
  }

  chooseAt(position) {
    if (position < 0 || position >= this.listed.length) return;
    while (position >= this.body.rows.length) this.extend();
    this.choose(this.listed[position]);
    if (position) this.body.rows[position].scrollIntoView({ block: "nearest" });
  }

  choose(row) {
    this.chosen = row;
    this.body.querySelector('[aria-current="true"]')?.setAttribute("aria-current", false);
    this.body.rows[this.listed.indexOf(row)]?.setAttribute("aria-current", true);
    this.tell.chosen(this.sheet, row);
  }

  /** The listed rows with every column, under the names that the other files use. */
  download() {
    const { list, genes, columns, name } = this.sheet;
    const cells = new Map([
      [list.noun, (row) => csvText(list.ids[genes[row]])],
      ...(list.symbols ? [["symbol", (row) => csvText(symbolOf(list, genes[row]))]] : []),
      ...columns.map((column) => [column.name, (row) => written(column, row)]),
    ]);
    const header = this.sheet.header ?? [...cells.keys()];
    const rows = this.listed.map((row) => header.map((own) => cells.get(own)(row)));
    downloadCsv(list === SETS ? `sets_${name}` : name, [header.map(csvText), ...rows]);
  }
}
