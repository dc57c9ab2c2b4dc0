import { drawMessages, fromTemplate, isAtEnd } from "./messages.js";

const $ = (selector) => document.querySelector(selector);
const scene = await (await fetch("/scene")).json();
const messages = new Map();
const view = { person: scene.people[0], channel: scene.channels[0].id, thread: null };
let updates, problemTimer, commandTs;

function draw() {
  const here = [...messages.values()]
    .filter((each) => each.channel === view.channel)
    .sort((a, b) => a.ts.localeCompare(b.ts));
  const inThread = here.filter((each) => view.thread === (each.thread ?? each.ts));
  const status = messages.get(view.thread)?.status;
  const following = [$("main"), $("aside")].filter((pane) => isAtEnd(pane.querySelector(".messages")));
  $("aside").hidden = !view.thread;
  $("#status").textContent = status ? `Bobbin ${status}` : "";
  drawMessages($("main .messages"), here.filter((each) => !each.thread));
  drawMessages($("aside .messages"), inThread);
  following.forEach(scrollToEnd);
}

function openChannel(id) {
  const channel = scene.channels.find((each) => each.id === id);
  const title = channel ? `#${channel.name}` : "Bobbin";
  $("#title").textContent = title;
  label($("main textarea"), `Message ${title}`);
  for (const button of document.querySelectorAll("nav button")) {
    button.setAttribute("aria-current", button.value === id);
  }
  view.channel = id;
  openThread(null);
  scrollToEnd($("main"));
}

function openThread(ts) {
  view.thread = ts;
  commandTs = undefined;
  draw();
  scrollToEnd($("aside"));
  $(ts ? "aside textarea" : "main textarea").focus();
}

function become(person) {
  const wasInDm = view.channel === view.person.dm;
  view.person = person;
  $("#dm").value = person.dm;
  if (wasInDm) openChannel(person.dm);
  updates?.close();
  updates = new EventSource(`/updates?user=${person.id}`);
  updates.onopen = () => messages.clear();
  updates.onerror = () => complain("The playground has stopped. Start it again to go on.");
  updates.onmessage = (event) => receive(JSON.parse(event.data));
}

function receive({ online, changed, removed }) {
  for (const message of changed) messages.set(message.ts, message);
  for (const ts of removed) messages.delete(ts);
  if (removed.includes(view.thread)) view.thread = null;
  followCommand(changed);
  $("#presence").classList.toggle("online", online);
  $("#presence").title = online ? "Connected" : "Not connected";
  draw();
}

// A slash command has no message of its own, so open the thread that Bobbin starts for it.
function followCommand(changed) {
  const root = changed.find(
    (each) => each.ts > commandTs && each.channel === view.channel && each.isApp && each.replies,
  );
  if (root) openThread(root.ts);
}

async function post(path, fields, body = new FormData()) {
  for (const [name, value] of Object.entries({ user: view.person.id, ...fields })) {
    body.set(name, value ?? "");
  }
  const response = await fetch(path, { method: "POST", body });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

async function say(fields, body) {
  const said = await post("/say", { channel: view.channel, ...fields }, body);
  commandTs = said.commandTs;
  if (said.asksBobbin && !fields.thread && view.channel !== view.person.dm) openThread(said.ts);
  scrollToEnd($(fields.thread ? "aside" : "main"));
}

function complain(text) {
  Object.assign($("#problem"), { textContent: text, hidden: false });
  clearTimeout(problemTimer);
  problemTimer = setTimeout(() => ($("#problem").hidden = true), 6000);
}

function scrollToEnd(pane) {
  const list = pane.querySelector(".messages");
  list.scrollTop = list.scrollHeight;
}

function label(textarea, text) {
  Object.assign(textarea, { placeholder: text, ariaLabel: text });
}

function addButton(parent, properties) {
  parent.append(Object.assign(document.createElement("button"), properties));
}

function addComposer(pane, thread) {
  const form = pane.appendChild(fromTemplate("composer"));
  const { text, files } = form.elements;
  form.querySelector(".attach").onclick = () => files.click();
  files.onchange = () => {
    form.querySelector("output").value = [...files.files].map((file) => file.name).join(", ");
  };
  for (const button of form.querySelectorAll("[data-insert]")) {
    button.onclick = () => {
      if (!text.value.startsWith(button.dataset.insert)) text.value = button.dataset.insert + text.value;
      text.focus();
    };
  }
  text.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    form.requestSubmit();
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    if (text.value.trim() || files.files.length) submit(form, thread());
  };
}

async function submit(form, thread) {
  const body = new FormData(form);
  form.reset();
  form.querySelector("output").value = "";
  try {
    await say({ thread }, body);
  } catch (error) {
    form.elements.text.value ||= body.get("text");
    throw error;
  }
}

function onMessageClick({ target }) {
  const ts = target.closest("article")?.dataset.ts;
  const { do: action, label } = target.closest("button")?.dataset ?? {};
  if (label) post("/click", { ts, label });
  if (action === "delete") post("/delete", { ts });
  if (action === "open") openThread(ts);
}

for (const { id, name } of scene.channels) {
  addButton($("#channels"), { textContent: name, value: id, onclick: () => openChannel(id) });
}
for (const [name, text] of Object.entries(scene.starters)) {
  const ask = () => say({ text: view.channel === view.person.dm ? text : `@Bobbin ${text}` });
  addButton($("#starters"), { textContent: name, title: text, onclick: ask });
}
$("#person").append(...scene.people.map((person) => new Option(person.name)));
$("#person").onchange = ({ target }) => become(scene.people[target.selectedIndex]);
$("#dm").onclick = () => openChannel(view.person.dm);
$("#close").onclick = () => openThread(null);
$("#scripted").hidden = !scene.scripted;
document.addEventListener("click", onMessageClick);
window.addEventListener("unhandledrejection", ({ reason }) => complain(reason.message));
addComposer($("main"), () => null);
addComposer($("aside"), () => view.thread);
label($("aside textarea"), "Reply in the thread");
become(view.person);
openChannel(view.channel);
