// A run and its follow-ups, in order, above the form for the next one.

import { json, runsOf } from "./client.js";
import { closeComposer, openComposer, showChosen } from "./composer.js";
import { $, complain, fill, h } from "./dom.js";
import { listRuns, markCurrent } from "./history.js";
import { settled } from "./markup.js";
import { Turn } from "./turn.js";

/** Returns a function that catches up with what was started, resumed or deleted elsewhere. */
export async function showConversation(runId, signal) {
  const place = $("conversation");
  const turns = new Map();
  const named = await json(`runs/${runId}`, { signal }).catch((error) => (error.status === 404 ? null : Promise.reject(error)));
  if (!named) return void showGone();
  const { thread } = named;

  function showGone() {
    closeComposer();
    fill(place, h("section.gone", h("h1", "This run is gone"), h("p.lead", "It was deleted, or was never stored."), h("a.button", { href: "#" }, "New task")));
  }

  function show(run) {
    const earlier = turns.get(run.id);
    const turn = new Turn(run, signal, { onStarted, onDeleted, onEnded: () => listRuns().catch(complain) });
    turns.set(run.id, turn);
    if (earlier) earlier.replaceWith(turn);
    else place.append(turn.element);
    return turn;
  }

  /** A follow-up, a retry or a resumed run. A first task that is retried begins a conversation of its own. */
  async function onStarted(run) {
    if (signal.aborted || run.thread !== thread) return void (location.hash = run.id);
    history.replaceState(null, "", `#${run.id}`);
    const { element } = show(run);
    listRuns().catch(complain);
    await settled();
    element.scrollIntoView();
  }

  function onDeleted(id, here) {
    turns.get(id)?.replaceWith(null);
    turns.delete(id);
    listRuns().catch(complain);
    if (signal.aborted) return;
    showChosen();
    if (here) $("task").focus();
    if (turns.size > 0) history.replaceState(null, "", `#${latest().id}`);
    else if (here) location.hash = "";
    else showGone();
  }

  async function refresh() {
    const before = new Map(turns);
    const lines = await runsOf(thread, signal);
    const stale = lines.filter(({ id, status }) => !turns.has(id) || (turns.get(id).isOver && turns.get(id).status !== status));
    const runs = await Promise.all(stale.map(({ id }) => (id === runId && before.size === 0 ? named : json(`runs/${id}`, { signal }))));
    for (const run of runs) if (turns.get(run.id) === before.get(run.id) && turns.get(run.id)?.status !== run.status) show(run);
    // A server that stores nothing lists a run only briefly, and it can still be read here.
    for (const [id, turn] of before) if (turn.isStored && !lines.some((line) => line.id === id)) onDeleted(id, false);
  }

  const latest = () => [...turns.values()].at(-1)?.request;
  await refresh();
  if (!turns.has(runId)) show(named);
  document.title = `${[...turns.values()][0].request.task.slice(0, 60)} · metaconductor`;
  markCurrent(thread);
  openComposer({ thread, latest, onStarted });
  await settled();
  signal.throwIfAborted();
  if (place.firstChild !== turns.get(runId)?.element) turns.get(runId)?.element.scrollIntoView();
  return refresh;
}
