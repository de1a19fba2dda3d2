// Every string reaches the page as a text node, so none is ever read as markup.

const byId = (id) => document.getElementById(id);

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** On a phone a table has no head, and each cell is shown after its label. */
function labelledCell(label, text, className = "reason") {
  const cell = element("td", { className }, text);
  cell.dataset.label = label;
  return cell;
}

/** An arm's name, after a sample of its line. */
function armName({ name, colour, dashes }) {
  const sample = byId("line-sample").content.firstElementChild.cloneNode(true);
  sample.setAttribute("stroke", colour);
  sample.setAttribute("stroke-dasharray", dashes.join(" ") || "none");
  return element("span", { className: "arm" }, sample, element("bdi", {}, name));
}
