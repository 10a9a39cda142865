// Choosing a test, and choosing a gene.

const MOST_ANSWERS = 8;
const table = new GeneTable(chooseGene);

function chooseGene(gene) {
  table.mark(gene);
  const status = shown(table.test.status, gene);
  const name = DATA.genes[gene];
  byId("gene").textContent = status === "ok" ? name : `${name} (${status})`;
  drawCurves(pictureOf(table.test), gene);
  const tests = DATA.tests.length > MOST_ANSWERS ? [table.test] : DATA.tests;
  const rows = tests.map((test) => {
    const [effect, padj] = [test.effects[0], shownPvalue(test.padj, gene)];
    const size = effect && shown(effect, gene);
    return html(
      "tr",
      {},
      html("th", { scope: "row" }, nameOf(test)),
      html("td", {}, size ? `${effect.name} ${size}` : ""),
      html("td", { class: isSignificant(test, gene) ? "significant" : "" }, padj && `padj ${padj}`),
    );
  });
  byId("answers").tBodies[0].replaceChildren(...rows);
}

function chooseTest(test) {
  for (const own of DATA.tests) own.button.setAttribute("aria-pressed", own === test);
  byId("question").textContent = test.question;
  drawLegend(pictureOf(test));
  table.show(test);
  drawHeatmap(test, chooseGene);
  drawHistogram(test);
}

for (const test of DATA.tests) {
  const found = `${genesCounted(test.found)} with padj < ${DATA.alpha}`;
  test.button = html("button", {}, html("span", {}, nameOf(test)), html("span", {}, found));
  test.button.onclick = () => chooseTest(test);
  byId("tests").append(test.button);
}
chooseTest(DATA.tests[0]);
