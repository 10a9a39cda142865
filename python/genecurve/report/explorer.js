// Choosing a sheet.

const table = new Table(showGene, (sheet, listed) =>
  showHeatmap(sheet, listed, (row) => {
    table.choose(row);
    byId("gene").scrollIntoView({ block: "center" });
  }),
);
const SHEETS = DATA.lists.flatMap((list) => list.sheets);

function chooseSheet(sheet) {
  for (const own of SHEETS) own.button.setAttribute("aria-pressed", own === sheet);
  byId("question").textContent = sheet.question;
  table.show(sheet);
  // The ranked table shows the p-values of the main test.
  showHistogram(sheet === sheet.list.sheets[0] ? (sheet.list.sheets[1] ?? sheet) : sheet);
}

function listGenesOf(set) {
  table.filters.chosen.set("set", SETS.ids[set]);
  chooseSheet(GENES.sheets[0]);
}

for (const list of DATA.lists) {
  const buttons = list.sheets.map((sheet, position) => {
    const ofSets = position ? `Sets: ${sheet.title}` : "Gene sets, ranked";
    const title = list === SETS ? ofSets : sheet.title;
    const lines = [title, sheet.subtitle].map((line) => html("span", {}, line));
    sheet.button = html("button", { title: sheet.name }, lines);
    sheet.button.onclick = () => chooseSheet(sheet);
    return sheet.button;
  });
  byId("tests").append(html("nav", { "aria-label": `Tables of ${list.noun}s` }, buttons));
}
chooseSheet(GENES.sheets[0]);
