// The one form, for a new task or a follow-up. Each conversation keeps its own draft until the tab is closed.

import { asDataUrl, json } from "./client.js";
import { $, complain, fill, h } from "./dom.js";

const OPTIONS = { check: "Check", test_files: "Tests", test_command: "Test command", strategy: "Strategy", max_rounds: "Most rounds", attempts: "Most attempts" };
const FIELDS = ["task", ...Object.keys(OPTIONS)];
const NEW_TASK = { thread: "new", onStarted: (run) => (location.hash = run.id) };
const filesByThread = new Map();
const sentDrafts = new Map();
const checksDropped = new Set();
let place = NEW_TASK;
let offered = { strategies: [] };

const attached = () => filesByThread.get(place.thread) ?? filesByThread.set(place.thread, new Map()).get(place.thread);
const values = () => Object.fromEntries(FIELDS.map((name) => [name, $(name).value]));

/** For a conversation, `latest()` gives the run to follow, and `onStarted` is given the follow-up. */
export function openComposer(where = NEW_TASK) {
  place = where;
  const isNew = place === NEW_TASK;
  $("composer").hidden = false;
  $("composer").classList.toggle("follow-up", !isNew);
  $("task").ariaLabel = isNew ? "Task" : "Follow-up";
  $("task").placeholder = isNew ? "A maths problem, a puzzle, a question about a file…" : "Ask a follow-up…";
  $("send").textContent = isNew ? "Solve" : "Ask";
  $("strategy").options[0].text = $("max_rounds").placeholder = $("attempts").placeholder = isNew ? "Default" : "As before";
  const draft = JSON.parse(sessionStorage.getItem(`draft ${place.thread}`)) ?? {};
  for (const name of FIELDS) $(name).value = draft[name] ?? "";
  const lost = draft.files?.filter((name) => !attached().has(name)) ?? [];
  refuse(lost.length > 0 && `Attach again: ${lost.join(", ")}.`);
  showOptions(false);
}

export function closeComposer() {
  $("composer").hidden = true;
}

export function putInComposer({ task }) {
  $("task").value = task;
  changed();
  $("task").focus();
}

/** Puts a run's task back in the form. A browser keeps its files only until the page is reloaded. */
export function edit({ id, task, check, strategy, files, follows }) {
  const sent = sentDrafts.get(id);
  const thread = follows ? place.thread : NEW_TASK.thread;
  const recalled = follows ? { task } : { task, check, files, strategy: strategy === offered.strategy ? "" : strategy };
  const unsent = JSON.parse(sessionStorage.getItem(`draft ${thread}`))?.task?.trim();
  if (unsent && unsent !== task.trim() && !confirm("Replace the draft that you haven't sent?")) return;
  filesByThread.set(thread, new Map(sent?.files));
  keep(thread, sent?.values ?? recalled);
  if (!follows) return void (location.hash = "");
  openComposer(place);
  $("task").focus();
}

function keep(thread, draft) {
  try {
    sessionStorage.setItem(`draft ${thread}`, JSON.stringify(draft));
  } catch {
    refuse("This draft is too long to be kept if you leave the page.");
  }
}

function changed() {
  refuse(null);
  keep(place.thread, { ...values(), files: [...attached().keys()] });
  showChosen();
}

/** What is set, or kept from the run before, stays in sight when the options are closed. */
export function showChosen() {
  const chip = (text, remove) => {
    const click = () => {
      remove();
      changed();
      $("task").focus();
    };
    return h("li", h("button", { type: "button", click, "aria-label": `Remove ${text}` }, `${text} ×`));
  };
  const options = Object.entries(OPTIONS).filter(([name]) => $("options").hidden && $(name).value.trim());
  const before = place.latest?.();
  const keepsCheck = (before?.check || before?.tests) && !checksDropped.has(before.id) && !$("check").value.trim();
  const keepsStrategy = before && offered.strategy && before.strategy !== offered.strategy && !$("strategy").value;
  fill($("chosen"),
    keepsCheck && chip(before.check ? "The same check" : "The same tests", () => checksDropped.add(before.id)),
    keepsStrategy && chip(`Strategy: ${before.strategy}`, () => ($("strategy").value = offered.strategy)),
    before?.attempts > 1 && !$("attempts").value && chip(`Most attempts: ${before.attempts}`, () => ($("attempts").value = 1)),
    [...attached().keys()].map((name) => chip(name, () => detach(name))),
    options.map(([name, label]) => chip(name === "check" ? label : `${label}: ${$(name).value}`, () => ($(name).value = ""))),
  );
  const chosen = $("strategy").value || (before ?? offered).strategy;
  const strategy = offered.strategies.find(({ name }) => name === chosen);
  const limits = strategy?.runs_code === false && " It runs no code, so it can't plot or compute from a file.";
  fill($("strategy-means"), strategy && [h("b", strategy.name), `: ${strategy.explanation}`, limits]);
}

function showOptions(shown) {
  $("options").hidden = !shown;
  $("show-options").ariaExpanded = String(shown);
  showChosen();
}

function refuse(message, field) {
  $("refusal").hidden = !message;
  $("refusal").textContent = message || "";
  for (const name of FIELDS) $(name).ariaInvalid = name === field ? "true" : null;
  if (field in OPTIONS) showOptions(true);
  if (FIELDS.includes(field)) $(field).focus();
}

const namedTests = () => $("test_files").value.split(",").map((name) => name.trim()).filter(Boolean);
const nameTests = (names) => ($("test_files").value = [...new Set(names)].join(", "));

function detach(name) {
  attached().delete(name);
  nameTests(namedTests().filter((test) => test.split("::")[0] !== name));
}

function attach(files) {
  // Files travel as base64, which takes four bytes for three.
  const room = (offered.max_body_bytes ?? Infinity) * 0.75;
  const megabytes = (bytes) => `${Number((bytes / 2 ** 20).toFixed(2))} MiB`;
  const refused = [];
  for (const file of files) {
    const others = [...attached().values()].filter(({ name }) => name !== file.name);
    if (others.reduce((sum, { size }) => sum + size, file.size) < room) attached().set(file.name, file);
    else refused.push(`${file.name} (${megabytes(file.size)})`);
  }
  const tests = [...files].map(({ name }) => name).filter((name) => attached().has(name) && /^test_.*\.py$|_test\.py$/.test(name));
  if (!$("test_command").value.trim()) nameTests([...namedTests(), ...tests]);
  changed();
  if (refused.length > 0) refuse(`There is no room for ${refused.join(", ")}. A task's files must come to less than ${megabytes(room)}.`);
}

async function encode(file) {
  const url = await asDataUrl(file).catch(() => {
    throw new Error(`${file.name} can't be read. If it is a folder, attach its files. If it has changed, attach it again.`);
  });
  return { name: file.name, base64: url.split(",")[1] ?? "" };
}

async function send() {
  const [from, draft] = [place, { values: values(), files: new Map(attached()) }];
  const { task, check, test_command, strategy, max_rounds, attempts } = draft.values;
  const invalid = ["max_rounds", "attempts"].find((name) => !$(name).validity.valid);
  if (!task.trim()) return refuse("Write a task first.", "task");
  if (invalid) return refuse(`${OPTIONS[invalid]} must be a whole number, 1 or more.`, invalid);
  const follows = from.latest?.().id ?? null;
  const body = {
    task,
    test_files: namedTests(),
    test_command: test_command.trim() || null,
    files: await Promise.all([...draft.files.values()].map(encode)),
    check: check.trim() ? check : checksDropped.has(follows) ? "" : null,
    strategy: strategy || null,
    max_rounds: Number(max_rounds) || null,
    attempts: Number(attempts) || null,
    follows,
  };
  complain(null);
  const run = await json("runs", { method: "POST", body });
  sentDrafts.set(run.id, draft);
  sessionStorage.removeItem(`draft ${from.thread}`);
  filesByThread.delete(from.thread);
  if (place === from) openComposer(from);
  from.onStarted(run);
}

/** The API names the field at fault by its own name for it. */
function inWords({ message, param }) {
  const field = param?.split(".")[0];
  return message.replace(`${param}: `, `${{ ...OPTIONS, task: "The task", files: "A file" }[field] ?? field}: `);
}

const form = $("composer");
form.oninput = (event) => void (event.target.id === "files" || changed());
form.onsubmit = (event) => {
  event.preventDefault();
  if ($("send").disabled) return;
  $("send").disabled = true;
  send().catch((error) => refuse(inWords(error), error.param)).finally(() => ($("send").disabled = false));
};
form.onkeydown = (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  form.requestSubmit();
};
// Anywhere on the page, or the browser would leave it for the file.
document.ondragover = (event) => {
  if (event.dataTransfer.types.includes("Files")) event.preventDefault();
};
document.ondrop = (event) => {
  if (event.dataTransfer.files.length === 0) return;
  event.preventDefault();
  if (form.hidden) return;
  const folders = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry()).filter((entry) => entry?.isDirectory).map(({ name }) => name);
  attach([...event.dataTransfer.files].filter(({ name }) => !folders.includes(name)));
  if (folders.length > 0) refuse(`${folders.join(", ")} is a folder. Attach the files in it.`);
};
$("attach").onclick = () => $("files").click();
$("files").onchange = () => {
  attach($("files").files);
  $("files").value = "";
};
$("show-options").onclick = () => {
  showOptions($("options").hidden);
  if (!$("options").hidden) $("check").focus();
};

json("page/form").then((limits) => {
  offered = limits;
  $("strategy").append(...offered.strategies.map(({ name, explanation }) => h("option", { title: explanation }, name)));
  $("strategy").value = JSON.parse(sessionStorage.getItem(`draft ${place.thread}`))?.strategy ?? "";
  showChosen();
}, complain);
