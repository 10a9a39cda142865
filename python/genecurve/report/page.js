// Choosing a test, and choosing a gene.

const MOST_ANSWERS = 8;
const table = new GeneTable(chooseGene);

function chooseGene(gene) {
  table.mark(gene);
  const status = shown(table.test.status, gene);
  const name = titleOf(gene);
  byId("gene").textContent = status === "ok" ? name : `${name} (${status})`;
  byId("details").textContent = DATA.details?.[gene] ?? "";
  drawCurves(pictureOf(table.test), gene);
  const tests = DATA.tests.length > MOST_ANSWERS ? [table.test] : DATA.tests;
  const rows = tests.map((test) => {
    const padj = test.padj ? shownPvalue(test.padj, gene) : "";
    const effects = test.effects.flatMap((own) => {
      const value = shown(own, gene);
      return value ? `${own.name} ${value}` : [];
    });
    return html(
      "tr",
      {},
      html("th", { scope: "row" }, nameOf(test)),
      html("td", {}, effects.join(", ")),
      html("td", { class: isFound(test, gene) ? "significant" : "" }, padj && `padj ${padj}`),
    );
  });
  byId("answers").tBodies[0].replaceChildren(...rows);
}

function chooseTest(test) {
  for (const own of DATA.tests) own.button.setAttribute("aria-pressed", own === test);
  byId("question").textContent = test.question;
  byId("criterion").textContent = `with ${test.criterion}`;
  drawLegend(pictureOf(test));
  table.show(test);
  drawHeatmap(test, chooseGene);
  drawHistogram(test);
}

for (const test of DATA.tests) {
  const found = `${genesCounted(test.count)} with ${test.criterion}`;
  const lines = [nameOf(test), found].map((line) => html("span", {}, line));
  test.button = html("button", { title: test.name }, ...lines);
  test.button.onclick = () => chooseTest(test);
  byId("tests").append(test.button);
}
chooseTest(DATA.tests[0]);
