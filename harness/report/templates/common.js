// The run's data, and ways to build the page from it. All text goes into the document as text.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const column = Object.fromEntries(data.columns.map((name, index) => [name, index]));
const field = (row, name) => data.values[row[column[name]]];
const keyOf = (row) => `${field(row, "case_id")}.${field(row, "mode")}`;

function filled(element, text, attributes) {
  element.textContent = text;
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element[name] = value;
    else element.setAttribute(name, value);
  }
  return element;
}

const add = (parent, tag, text = "", attributes = {}) => parent.appendChild(filled(document.createElement(tag), text, attributes));
const addButton = (parent, text, onclick, attributes = {}) => add(parent, "button", text, { type: "button", onclick, ...attributes });
const addShape = (parent, tag, attributes, text = "") =>
  parent.appendChild(filled(document.createElementNS("http://www.w3.org/2000/svg", tag), text, attributes));

// JSON has no infinity, and a missing number is "", which sorts below all others.
const asNumber = (value) => (value === "inf" ? Infinity : value === "" ? -1 : Number(value));

function numberText(value) {
  if (value === "" || value === "inf") return value;
  return value >= 1e9 ? Number(value).toExponential(1) : value.toLocaleString("en", value < 1000 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });
}
