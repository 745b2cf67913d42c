// The list of conversations, and the search in it.

import { json, runsOf } from "./client.js";
import { $, badge, complain, count, fill, h, moment, standing } from "./dom.js";
import { line } from "./markup.js";

const PAGE = 50;
const MOST_AT_ONCE = 500;
const TYPING_MS = 200;
const firstRuns = new Map();
let wanted = Number(sessionStorage.getItem("listed")) || PAGE;
let [listed, current, latestCall, typing] = ["", null, 0, 0];

export async function listRuns() {
  const [call, search] = [++latestCall, $("search").value.trim().toWellFormed()];
  const runs = [];
  for (let offset = 0; offset < wanted && runs.length === offset; offset += MOST_AT_ONCE) {
    const query = { limit: Math.min(MOST_AT_ONCE, wanted - offset), offset, ...(search && { search }) };
    runs.push(...(await json(`runs?${new URLSearchParams(query)}`)));
  }
  const threads = [...Map.groupBy(runs, (run) => run.thread).values()];
  // A search shows the run that matched. Otherwise a conversation is known by its first task.
  const titled = await Promise.all(threads.map((thread) => (search ? thread[0] : firstOf(thread))));
  const state = JSON.stringify([runs, search, wanted]);
  if (call !== latestCall || state === listed) return;
  listed = state;
  const focused = document.activeElement.closest("#history a")?.dataset.thread;
  fill($("history"), threads.map((thread, index) => row(thread, titled[index], search ? "result" : "run")));
  links().find((link) => link.dataset.thread === focused)?.focus();
  markCurrent(current);
  $("no-runs").textContent = search ? "No run matches." : "No runs yet.";
  $("no-runs").hidden = runs.length > 0;
  $("older").hidden = runs.length < wanted;
}

export function markCurrent(thread) {
  current = thread;
  for (const link of links()) link.ariaCurrent = link.dataset.thread === thread ? "page" : null;
}

const links = () => [...$("history").querySelectorAll("a")];

async function firstOf(thread) {
  const oldest = thread.at(-1);
  if (oldest.id === oldest.thread) return oldest;
  if (!firstRuns.has(oldest.id)) firstRuns.set(oldest.id, (await runsOf(oldest.thread))[0] ?? oldest);
  return firstRuns.get(oldest.id);
}

function row([latest, ...earlier], { task }, noun) {
  const more = earlier.length > 0 && h("span", count(earlier.length + 1, noun));
  return h("li", h("a", { href: `#${latest.id}`, "data-thread": latest.thread, title: task },
    h("span.title", line(task)),
    h("span.facts", badge(standing(latest)), latest.disputed && h("span.badge.bad", "disputed"), more, moment(latest.started)),
  ));
}

function want(number) {
  sessionStorage.setItem("listed", (wanted = number));
  sessionStorage.setItem("search", $("search").value);
  listRuns().catch(complain);
}

$("search").value = sessionStorage.getItem("search") ?? "";
$("search").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(() => want(PAGE), TYPING_MS);
};
$("older").onclick = () => want(wanted + PAGE);
