// An open case: what differs, why, and the commands that run it again.

const shellQuoted = (text) => (/^[\w./:+-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

// Where this file lies now, which for a download is not where the run wrote it. A served page cannot know.
function runFolder() {
  if (location.protocol !== "file:") return null;
  const host = location.host && `//${location.host}`;
  return host + decodeURIComponent(new URL(".", location.href).pathname).replace(/^\/(?=[A-Za-z]:)|\/$/g, "");
}

async function copy(button, code) {
  getSelection().selectAllChildren(code);
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  } catch {
    // A page that is served over plain http has no clipboard API.
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  }
  button.onblur = () => (button.textContent = "Copy");
}

function addCommand(parent, label, words) {
  const box = add(parent, "div", "", { class: "command", role: "group", "aria-label": label });
  add(box, "span", label);
  const button = addButton(box, "Copy", () => copy(button, code), { "aria-live": "polite" });
  const code = add(box, "pre", words.filter(Boolean).join(" "));
}

function addCommands(parent, row) {
  const [id, mode, folder] = [field(row, "case_id"), field(row, "mode"), runFolder() ?? "RUN_FOLDER"];
  const place = runFolder() ? "" : ", with the run's downloaded folder in place of RUN_FOLDER";
  add(parent, "p", `Run these from your project's root${place}.`, { class: "quiet small" });
  addCommand(parent, "Shrink it and write a reproducer", ["zeroulp explain", shellQuoted(folder), id, "--mode", mode]);
  // Without --out, this one case would become reports/latest.
  const out = `--out ${shellQuoted(`${folder}/rerun`)} --overwrite`;
  addCommand(parent, "Run it again after a fix", ["zeroulp run --case", shellQuoted(field(row, "line")), "--mode", mode, data.options, out]);
}

function addFinding(list, [cause, evidence, sentence, experiment, outputs, trees]) {
  const item = add(list, "li");
  add(item, "p", sentence);
  const basis = add(item, "p", "", { class: "quiet small" });
  add(basis, "a", cause, { href: addressOf({ labels: [`cause=${cause}`] }), title: data.causes[cause] ?? "" });
  basis.append(`${outputs.length ? ` in ${outputs.join(", ")}` : ""}, ${evidence}${experiment && `: ${experiment}`}.`);
  if (trees) drawTrees(item, trees);
}

function addLabels(box, row) {
  const labels = add(box, "p", "", { class: "labels" });
  for (const label of LABELLED.flatMap((name) => field(row, name))) {
    if (["compared=true", "luck=false", "cause=none"].includes(label)) continue;
    const scope = label.startsWith("fix=") ? [`mode=${field(row, "mode")}`] : []; // each mode numbers its own fixes
    add(labels, "a", label, { href: addressOf({ labels: [...scope, label] }) });
  }
}

function describe(box, row) {
  const part = (parent, heading) => add(add(parent, "section"), "h4", heading).parentNode;
  const [errors, maps, findings, programs, experiments] = ["errors", "maps", "findings", "programs", "experiments"].map((name) => field(row, name));
  add(box, "pre", field(row, "config"), { class: "config" });
  add(box, "p", `From ${field(row, "source")}`, { class: "quiet small" });
  if (field(row, "observed")) add(box, "p", field(row, "observed"));
  if (field(row, "closer") === "candidate") add(add(box, "p"), "b", "The candidate is the more accurate side here.");
  addCommands(part(box, "Reproduce"), row);
  if (findings.length) {
    const list = add(part(box, "Why"), "ol", "", { class: "findings" });
    for (const finding of findings) addFinding(list, finding);
  }
  if (programs.some(([ours, theirs]) => ours !== theirs)) drawPrograms(part(box, "The two programs"), programs);
  if (errors.length || maps.length) {
    const pair = add(box, "div", "", { class: "pair" });
    if (errors.length) drawErrors(part(pair, "Error from the exact value"), errors);
    if (maps.length) drawMaps(part(pair, "Where the differences lie"), maps);
  }
  addLabels(part(box, "Cases like it"), row); // last, since each is a stop for the Tab key
  if (experiments.length) {
    const details = add(box, "details");
    add(details, "summary", `Experiments (${experiments.length})`);
    const list = add(details, "ol");
    for (const line of experiments) add(list, "li", line);
  }
}
