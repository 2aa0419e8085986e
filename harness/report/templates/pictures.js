// The pictures of one case: each side's error, where the differences lie, the programs and the summation trees.

const SIDES = ["candidate", "reference"];

function drawErrors(parent, errors) {
  const sizes = errors.flatMap(([, ...both]) => both.map(asNumber)).filter(Number.isFinite);
  const longest = Math.log1p(Math.max(4, ...sizes));
  const body = add(add(parent, "table", "", { class: "errors bars" }), "tbody");
  for (const [name, ...both] of errors) {
    both.forEach((error, side) => {
      const line = add(body, "tr");
      if (side === 0) add(line, "th", name, { scope: "rowgroup", rowspan: 2 });
      add(line, "td", SIDES[side], { class: "quiet" });
      add(line, "td", error === "" ? "unknown" : numberText(error), { class: "number" });
      const share = Math.min(1, Math.log1p(Math.max(0, asNumber(error))) / longest);
      add(add(line, "td", "", { class: "wide" }), "div", "", { class: `bar ${SIDES[side]}`, style: `width: ${100 * share}%` });
    });
  }
  add(parent, "p", "In epsilons of the terms behind each value. The bars are on a log scale.", { class: "quiet small" });
}

// The indices that fall in one of `cells` equal parts of an axis.
function span(cell, cells, size) {
  const [first, last] = [Math.ceil((cell * size) / cells), Math.ceil(((cell + 1) * size) / cells) - 1];
  return first === last ? `${first}` : `${first} to ${last}`;
}

function drawMap(parent, [name, shape, rows]) {
  const width = shape.at(-1);
  const height = shape.slice(0, -1).reduce((product, size) => product * size, 1);
  const figure = add(parent, "figure");
  add(figure, "figcaption", `${name} [${shape.join(", ")}]`);
  const differing = rows.join("").replaceAll("0", "").length;
  const grid = add(figure, "div", "", {
    class: "map",
    role: "img",
    "aria-label": `${differing} of the ${rows.length * rows[0].length} parts of ${name} differ`,
    style: `grid-template-columns: repeat(${rows[0].length}, var(--cell))`,
  });
  rows.forEach((digits, row) => {
    [...digits].forEach((level, cell) => {
      const place = `rows ${span(row, rows.length, height)}, columns ${span(cell, digits.length, width)}`;
      add(grid, "i", "", { class: `level-${level}`, title: `${place}; worst ULP: ${data.distances[level]}` });
    });
  });
}

function drawMaps(parent, maps) {
  const figures = add(parent, "div", "", { class: "maps" });
  for (const map of maps) drawMap(figures, map);
  const legend = add(parent, "p", "The last axis runs across. Worst ULP in each part: ", { class: "legend quiet small" });
  for (const level of [...new Set(maps.flatMap(([, , rows]) => [...rows.join("")]))].sort()) {
    add(add(legend, "span"), "i", "", { class: `level-${level}` }).after(data.distances[level]);
  }
}

function drawPrograms(parent, lines) {
  const listing = add(parent, "div", "", { class: "programs" });
  const heading = add(listing, "div", "", { class: "differs heading" });
  for (const side of SIDES) add(heading, "span", side, { class: side });
  for (const pair of lines) {
    const line = add(listing, "div", "", { class: pair[0] === pair[1] ? "same" : "differs" });
    pair.forEach((text, side) => add(line, "code", text, { class: SIDES[side] }));
  }
}

// A tree is a term's number, or a list of trees that are added from left to right.
function layOut(tree) {
  const [leaves, additions] = [[], []];
  const join = (left, right) => {
    const terms = [...left.terms, ...right.terms].sort((a, b) => a - b);
    additions.push({ x: (left.x + right.x) / 2, depth: Math.max(left.depth, right.depth) + 1, terms, left, right });
    return additions.at(-1);
  };
  const place = (node) => (Array.isArray(node) ? node.map(place).reduce(join) : { x: leaves.push(node) - 1, depth: 0, terms: [node] });
  return { depth: place(tree).depth, leaves, additions };
}

function drawTrees(parent, trees) {
  const layouts = trees.map(layOut);
  const [STEP, TOP, HEIGHT] = [17, 18, 130];
  layouts.forEach(({ depth, leaves, additions }, side) => {
    const shared = new Set(layouts[1 - side].additions.map(({ terms }) => terms.join()));
    const drop = Math.min(14, HEIGHT / depth);
    const [x, y] = [(node) => (node.x + 0.5) * STEP, (node) => TOP + node.depth * drop];
    const figure = add(parent, "figure", "", { class: `tree ${SIDES[side]}` });
    const caption = `The ${SIDES[side]} adds ${leaves.length} terms, ${depth} additions deep`;
    add(figure, "figcaption", caption);
    const frame = add(figure, "div", "", { class: "scroll", tabindex: 0, role: "img", "aria-label": caption });
    const picture = addShape(frame, "svg", { width: leaves.length * STEP, height: TOP + depth * drop + 4 });
    leaves.forEach((term, place) => addShape(picture, "text", { x: x({ x: place }), y: TOP - 6 }, term));
    for (const sum of additions) {
      const path = `M${x(sum.left)} ${y(sum.left)}V${y(sum)}H${x(sum.right)}V${y(sum.right)}`;
      addShape(picture, "path", { d: path, class: shared.has(sum.terms.join()) ? "shared" : "own" });
    }
  });
  const key = add(parent, "p", "Each bracket is one addition. Both sides make the grey partial sums.", { class: "quiet small" });
  if (layouts[0].leaves.length * STEP > parent.clientWidth) key.append(" Scroll sideways for the rest.");
}
