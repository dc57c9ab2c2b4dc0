// Draws messages. Nodes are kept between updates, so that a click on Stop, or a selection,
// survives the edit that lands in the middle of it.

const sources = new WeakMap();

export function fromTemplate(id) {
  return document.getElementById(id).content.firstElementChild.cloneNode(true);
}

export function isAtEnd(list) {
  return list.scrollHeight - list.scrollTop - list.clientHeight < 60;
}

export function drawMessages(list, messages) {
  const existing = new Map([...list.children].map((node) => [node.dataset.ts, node]));
  const nodes = messages.map((each) => refresh(existing.get(each.ts) ?? create(each), each));
  setChildren(list, nodes);
}

function create(message) {
  const node = fromTemplate("message");
  const sent = new Date(message.ts * 1000);
  Object.assign(node.dataset, { ts: message.ts, author: message.author });
  node.classList.toggle("from-app", message.isApp);
  node.classList.toggle("is-private", message.isPrivate);
  node.querySelector(".avatar").textContent = message.author[0];
  node.querySelector("b").textContent = message.author;
  node.querySelector("time").textContent = sent.toLocaleTimeString([], { timeStyle: "short" });
  return node;
}

function refresh(node, message) {
  if (sources.get(node) === message) return node;
  sources.set(node, message);
  node.classList.toggle("is-deleted", message.isDeleted);
  node.querySelector(".replies").textContent = repliesLabel(message);
  const pieces = node.querySelector(".pieces");
  const unused = [...pieces.children];
  setChildren(pieces, message.pieces.map((html) => takeMatching(unused, html) ?? parse(html)));
  return node;
}

function repliesLabel({ replies, status }) {
  if (replies) return replies === 1 ? "1 reply" : `${replies} replies`;
  return status && `Bobbin ${status}`;
}

function takeMatching(nodes, html) {
  const index = nodes.findIndex((node) => sources.get(node) === html);
  return index < 0 ? null : nodes.splice(index, 1)[0];
}

// The server has escaped everything that came from a person or a model.
function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  const node = template.content.firstElementChild;
  sources.set(node, html);
  return node;
}

function setChildren(parent, nodes) {
  const wanted = new Set(nodes);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  nodes.forEach((node, index) => {
    if (parent.children[index] !== node) parent.insertBefore(node, parent.children[index] ?? null);
  });
}
