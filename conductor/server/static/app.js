// The page's frame: the form for a new task, the list of runs, and which of them the address names.

import { asDataUrl, json, startRun } from "./client.js";
import { $, badge, complain, fill, h, moment, standing, submitOnCtrlEnter } from "./dom.js";
import { showRun } from "./run.js";

const PAGE = 50;
const attached = new Map();
let pages = 1;
let listed = "";
let watching = new AbortController();

async function listRuns() {
  const offsets = Array.from({ length: pages }, (_, page) => page * PAGE);
  const runs = (await Promise.all(offsets.map((offset) => json(`runs?limit=${PAGE}&offset=${offset}`)))).flat();
  const state = JSON.stringify([runs, location.hash]);
  if (state === listed) return;
  listed = state;
  const focused = document.activeElement.closest("#history a")?.hash;
  fill($("history"), runs.map((run) => {
    const link = { href: `#${run.id}`, "aria-current": location.hash === `#${run.id}` && "page" };
    return h("li", h("a", link, h("span.title", run.task), h("span.facts", badge(standing(run)), moment(run.started))));
  }));
  [...$("history").querySelectorAll("a")].find((link) => link.hash === focused)?.focus();
  $("no-runs").hidden = runs.length > 0;
  $("older").hidden = runs.length < pages * PAGE;
}

function route() {
  watching.abort();
  watching = new AbortController();
  const runId = location.hash.match(/^#([0-9a-f]{16})$/)?.[1];
  complain(null);
  $("menu").ariaExpanded = "false";
  $("new").hidden = Boolean(runId);
  fill($("run")).hidden = !runId;
  document.title = "metaconductor";
  $(runId ? "main" : "task").focus();
  scrollTo(0, 0);
  if (runId) showRun($("run"), runId, watching.signal, () => listRuns().catch(complain)).catch(complain);
  listRuns().catch(complain);
}

function attach(files) {
  for (const file of files) attached.set(file.name, file);
  fill($("attached"), [...attached.keys()].map((name) => {
    const click = () => {
      attached.delete(name);
      attach([]);
      $("attach").focus();
    };
    return h("li", h("button", { type: "button", click, "aria-label": `Remove ${name}` }, `${name} ×`));
  }));
}

async function solve() {
  const encode = async (file) => ({ name: file.name, base64: (await asDataUrl(file)).split(",").at(-1) });
  await startRun({
    task: $("task").value,
    files: await Promise.all([...attached.values()].map(encode)),
    check: $("check").value.trim() ? $("check").value : null,
    strategy: $("strategy").value || null,
    max_rounds: Number($("rounds").value) || null,
    attempts: Number($("attempts").value) || null,
  });
  $("task").value = $("check").value = "";
  attached.clear();
  attach([]);
}

function toggle(button) {
  button.ariaExpanded = String(button.ariaExpanded !== "true");
  return button.ariaExpanded === "true";
}

$("composer").onsubmit = (event) => {
  event.preventDefault();
  const button = event.target.querySelector(".primary");
  if (button.disabled) return;
  button.disabled = true;
  solve().catch(complain).finally(() => (button.disabled = false));
};
submitOnCtrlEnter($("composer"));
$("composer").ondragover = (event) => {
  if (event.dataTransfer.types.includes("Files")) event.preventDefault();
};
$("composer").ondrop = (event) => {
  if (event.dataTransfer.files.length > 0) event.preventDefault();
  attach(event.dataTransfer.files);
};
$("attach").onclick = () => $("files").click();
$("files").onchange = () => {
  attach($("files").files);
  $("files").value = "";
};
$("show-options").onclick = () => {
  $("options").hidden = !toggle($("show-options"));
  if (!$("options").hidden) $("check").focus();
};
$("menu").onclick = () => void toggle($("menu"));
$("skip").onclick = () => $("main").focus();
$("older").onclick = () => {
  pages += 1;
  listRuns().catch(complain);
};
$("forget").onclick = () => {
  sessionStorage.removeItem("key");
  location.reload();
};
for (const example of $("examples").children) {
  example.onclick = () => {
    $("task").value = example.lastChild.textContent;
    $("task").focus();
  };
}
// A link to where we are already changes no address, but must still close the drawer.
$("drawer").onclick = (event) => {
  if (event.target.closest("a")?.hash === location.hash) route();
};
addEventListener("hashchange", route);
setInterval(() => document.hidden || $("sign-in").open || listRuns().catch(() => {}), 5000);

route();
json("models").then(({ data }) => {
  $("strategy").append(...data.filter(({ id }) => id !== "passthrough").map(({ id }) => h("option", id)));
}, complain);
