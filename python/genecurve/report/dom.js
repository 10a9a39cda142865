"use strict";
// Users' text only ever enters the page as text nodes and attributes' values.

const byId = (id) => document.getElementById(id);
const DATA = JSON.parse(byId("data").textContent);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat()) node.append(child);
  return node;
}

const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS(byId("blank").namespaceURI, tag), attributes, children);

function action(text, onclick) {
  return Object.assign(html("button", { class: "action" }, text), { onclick });
}

const counted = (count) => count.toLocaleString("en");
const lowest = (values) =>
  values.reduce((low, own) => (own !== null && own < low ? own : low), Infinity);
const highest = (values) => -lowest(values.map((own) => (own === null ? own : -own)));
