// Which results are shown. The address holds all of it, as in #cause=formula&dtype=float16&sort=-max_ulp&page=2.

const LABELLED = ["facets", "verdict"];
const SEARCHED = ["case_id", "config", "source", "observed", "findings", "experiments", ...LABELLED];
const MENUS = ["mode", "status", "cause", "api", "dtype"];
const NUMERIC = ["error", "max_ulp"];
const SETTINGS = ["q", "sort", "page", "open"];

function splitLabel(label) {
  const sign = label.indexOf("=");
  return [label.slice(0, sign), label.slice(sign + 1)];
}

function readView() {
  const pairs = [...new URLSearchParams(location.hash.slice(1))].filter(([, value]) => value);
  const { q = "", sort = "", page, open = "" } = Object.fromEntries(pairs);
  const labels = pairs.filter(([key]) => !SETTINGS.includes(key)).map((pair) => pair.join("="));
  return { labels, q, sort, open, page: Math.max(1, parseInt(page) || 1) };
}

function addressOf({ labels, q = "", sort = "", page = 1, open = "" }) {
  const settings = Object.entries({ q, sort, page: page > 1 ? page : "", open }).filter(([, value]) => value);
  return `#${new URLSearchParams([...labels.map(splitLabel), ...settings])}`;
}

const allLabels = new Set(
  LABELLED.flatMap((name) => [...new Set(data.rows.map((row) => row[column[name]]))].flatMap((index) => data.values[index])),
);

// Each distinct value is tested once, however many rows share it.
function rowsWhere(rows, names, test) {
  const indices = names.map((name) => column[name]);
  const verdicts = new Array(data.values.length);
  return rows.filter((row) => indices.some((index) => (verdicts[row[index]] ??= test(data.values[row[index]]))));
}

const withLabel = (rows, label) => rowsWhere(rows, LABELLED, (labels) => labels.includes(label));

// A word that is a label, or the value of one in a menu, means exactly that. Any other matches the start of a word.
function withWord(rows, word) {
  const spaced = word.replace(/,\s*/g, ", ");
  const spellings = [spaced, spaced.toLowerCase(), ...MENUS.map((key) => `${key}=${word.toLowerCase()}`)];
  const label = spellings.find((each) => allLabels.has(each));
  if (label) return withLabel(rows, label);
  const start = /^[a-z0-9]/i.test(word) ? "(?<![a-z0-9])" : "";
  const end = /=.*\w$/.test(word) ? "(?!\\w|\\.\\d)" : "";
  const pattern = new RegExp(start + word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/,\s*/g, ",\\s*") + end, "i");
  const holds = (value) => (Array.isArray(value) ? value.some(holds) : typeof value === "string" && pattern.test(value));
  return rowsWhere(rows, SEARCHED, holds);
}

function sorted(rows, sort) {
  const name = sort.replace(/^-/, "");
  if (!data.columns.includes(name)) return rows;
  const sign = sort.startsWith("-") ? -1 : 1;
  const keyed = rows.map((row) => [NUMERIC.includes(name) ? asNumber(field(row, name)) : field(row, name), row]);
  return keyed.sort(([a], [b]) => sign * (a < b ? -1 : a > b ? 1 : 0)).map(([, row]) => row);
}

function rowsOf({ labels, q, sort }) {
  const words = q.match(/[^\s,]*\[[^\]]*\][^\s,]*|[^\s,]+/g) ?? []; // spaces and commas part words, except in a shape
  return sorted(words.reduce(withWord, labels.reduce(withLabel, data.rows)), sort);
}
