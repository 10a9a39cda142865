// The gene table. Rows are made as they scroll into view.

const ROWS_AT_A_TIME = 100;

class GeneTable {
  constructor(choose) {
    this.choose = choose;
    this.body = byId("genes").tBodies[0];
    this.names = DATA.genes.map((id, gene) =>
      [id, symbolOf(gene)].filter(Boolean).map((name) => name.toLowerCase()),
    );
    byId("search").oninput = byId("significant").onchange = () => this.filter();
    const scroller = byId("scroller");
    scroller.onscroll = () => {
      if (scroller.scrollTop + 2 * scroller.clientHeight > scroller.scrollHeight) this.extend();
    };
    scroller.onkeydown = (event) => {
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (!step) return;
      event.preventDefault();
      this.chooseRow(this.listed.indexOf(this.chosen) + step);
    };
  }

  show(test) {
    this.test = test;
    this.telling = test.criterion.startsWith("padj") ? test.padj : test.effects[0];
    const plain = (column) => ({ column, text: shown, descending: !column.levels });
    const pvalues = test.pvalue ? [test.pvalue, test.padj] : [];
    const symbols = { column: { name: "symbol", levels: [] }, text: (_, gene) => symbolOf(gene) };
    this.columns = [
      { column: { name: DATA.noun, levels: [] }, text: (_, gene) => DATA.genes[gene] },
      ...(DATA.symbols ? [symbols] : []),
      ...[pictureOf(test).mean, ...test.effects].filter(Boolean).map(plain),
      ...pvalues.map((column) => ({ column, text: shownPvalue })),
      plain(test.status),
    ];
    const first = test.by_pvalue ? test.pvalue : null;
    this.sort(this.columns.find(({ column }) => column === first) ?? { column: test.rank });
  }

  /** Missing values come last either way, and ties go by the test's own order. */
  sort(key, descending = false) {
    const headers = this.columns.map((own) => {
      const button = html("button", {}, own.column.name);
      const header = html("th", { scope: "col", class: own.column.levels ? "" : "number" }, button);
      if (own === key) header.setAttribute("aria-sort", descending ? "descending" : "ascending");
      header.onclick = () => {
        this.sort(own, own === key ? !descending : Boolean(own.descending));
        byId("genes").querySelector("[aria-sort] button").focus();
      };
      return header;
    });
    byId("genes").tHead.replaceChildren(html("tr", {}, ...headers));
    const by = (values, sign) => (a, b) =>
      Number.isNaN(values[a]) - Number.isNaN(values[b]) || sign * (values[a] - values[b]);
    const sign = descending ? -1 : 1;
    const { compare } = new Intl.Collator("en", { numeric: true });
    const first = key.column.values
      ? by(valuesOf(key.column), sign)
      : (a, b) => sign * compare(key.text(key.column, a), key.text(key.column, b));
    const second = by(valuesOf(this.test.rank), 1);
    this.order = [...DATA.genes.keys()].sort((a, b) => first(a, b) || second(a, b) || a - b);
    this.filter();
  }

  /** Names that hold the text, with an exact match first; failing that, the names in a list. */
  filter() {
    const query = byId("search").value.trim().toLowerCase();
    let genes = this.order.filter((gene) => this.names[gene].some((name) => name.includes(query)));
    const exact = (gene) => this.names[gene].includes(query);
    if (query) genes = [...genes.filter(exact), ...genes.filter((gene) => !exact(gene))];
    if (!genes.length) {
      const wanted = new Set(query.split(/[\s,;]+/));
      genes = this.order.filter((gene) => this.names[gene].some((name) => wanted.has(name)));
    }
    if (byId("significant").checked) genes = genes.filter((gene) => isFound(this.test, gene));
    this.listed = genes;
    byId("count").textContent = `${counted(genes.length)} of ${genesCounted(this.names.length)}`;
    this.body.replaceChildren();
    byId("scroller").scrollTop = 0;
    this.extend();
    this.chooseRow(0);
  }

  extend() {
    const start = this.body.rows.length;
    for (const gene of this.listed.slice(start, start + ROWS_AT_A_TIME)) {
      const cells = this.columns.map(({ column, text }) => {
        const cell = html("td", { class: column.levels ? "" : "number" }, text(column, gene));
        if (column.levels) cell.title = cell.textContent;
        if (column === this.telling && isFound(this.test, gene)) {
          cell.classList.add("significant");
        }
        return cell;
      });
      const row = html("tr", { "aria-current": gene === this.chosen }, ...cells);
      row.onclick = () => this.choose(gene);
      this.body.append(row);
    }
  }

  chooseRow(position) {
    if (position < 0 || position >= this.listed.length) return;
    while (position >= this.body.rows.length) this.extend();
    this.choose(this.listed[position]);
    if (position) this.body.rows[position].scrollIntoView({ block: "nearest" });
  }

  mark(gene) {
    this.chosen = gene;
    this.body.querySelector('[aria-current="true"]')?.setAttribute("aria-current", false);
    this.body.rows[this.listed.indexOf(gene)]?.setAttribute("aria-current", true);
  }
}
