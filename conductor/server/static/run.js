// One run: its task, how it ended and on what evidence, and its rounds as they arrive.

import { Attempts } from "./attempts.js";
import { follow, json, request, startRun } from "./client.js";
import { badge, code, complain, count, duration, fill, folded, h, labelled, output, prose } from "./dom.js";
import { standing, submitOnCtrlEnter, tone } from "./dom.js";
import { downloads } from "./files.js";

const isOver = (run) => run.status !== "queued" && run.status !== "running";

export async function showRun(place, runId, signal, onChange) {
  let run = await json(`runs/${runId}`, { signal });
  const [facts, given, result, actions, footer] = ["ul.meta", "div.given", "div", "div.actions", "div"].map((tag) => h(tag));
  const [attempts, clock, doing] = [new Attempts(), h("li"), h("span")];
  result.setAttribute("aria-live", "polite");
  const title = h(`h1.task.${run.task.length > 160 ? "long" : "short"}`, run.task);
  fill(place, h("header", title, given, h("div.bar", facts, actions)), result, attempts.element, footer);
  document.title = `${run.task.slice(0, 60)} · metaconductor`;

  const act = (path, method, then) => ({ click: () => request(path, { method }).then(then, complain) });
  const showFacts = () => {
    clock.textContent = duration(isOver(run) ? run.seconds : Math.max(0, Date.now() / 1000 - run.started));
    fill(facts, describe(run).map((fact) => h("li", fact)), clock);
  };
  const showEnding = () => {
    showFacts();
    fill(result, ending(run));
    const remove = act(`runs/${runId}`, "DELETE", () => (location.hash = ""));
    const click = () => confirm("Delete this run and its files?") && remove.click();
    fill(actions, h("button.quiet", { click }, "Delete"));
    fill(footer, followUp(runId));
  };

  const wasOver = isOver(run);
  if (wasOver) showEnding();
  else {
    Object.assign(run, { rounds: 0, usage: { calls: 0, total_tokens: 0, cost: 0 } }); // the events count them again
    doing.textContent = "Waiting for its turn";
    fill(result, h("p.card.working", h("span.spinner"), doing));
    fill(actions, h("button", act(`runs/${runId}/cancel`, "POST"), "Cancel"));
    showFacts();
    const ticking = setInterval(() => (signal.aborted || isOver(run) ? clearInterval(ticking) : showFacts()), 200);
  }

  const onEvent = (event) => {
    attempts.show(event);
    if (event.type === "run_started") fill(given, inputs(event));
    const now = !wasOver && advance(run, event);
    if (now) doing.textContent = now;
  };
  await follow(runId, signal, onEvent, (connected) => {
    complain(connected ? null : new Error("Reconnecting…"));
    if (connected) attempts.dropDrafts();
  });
  attempts.close();
  if (!wasOver) {
    run = await json(`runs/${runId}`, { signal });
    showEnding();
    onChange();
  }
}

/** Counts the event, and says what the run is doing now if that has changed. */
function advance(run, event) {
  const plus = (a, b) => (a === null || b === null ? null : a + b);
  const round = (number) => (event.attempt > 1 ? `Attempt ${event.attempt}, round ${number}` : `Round ${number}`);
  switch (event.type) {
    case "run_started":
      run.model = event.model;
      return "Starting";
    case "round_started":
      run.rounds += 1;
      return `${round(event.round)}: the conductor is thinking`;
    case "expert_called":
      return `${round(parseInt(event.step.split(":").at(-1)) || 1)}: Expert ${event.expert} is working`;
    case "model_called":
      for (const part of ["calls", "total_tokens", "cost"]) run.usage[part] = plus(run.usage[part], event.spend[part]);
  }
}

function describe({ strategy, model, rounds, usage }) {
  const tokens = usage.total_tokens === null ? "tokens unknown" : count(usage.total_tokens, "token");
  const cost = usage.cost && `$${usage.cost.toFixed(4)}`;
  return [strategy, model, count(rounds, "round"), count(usage.calls, "model call"), tokens, cost].filter(Boolean);
}

function inputs({ files, follows, background, check }) {
  return [
    follows && h("a", { href: `#${follows}` }, "The run that this one follows"),
    files.length > 0 && h("ul.chips", { "aria-label": "Attached files" }, files.map((name) => h("li.chip", name))),
    background && folded("The conversation before it", prose(background)),
    check && folded("Your check", code(check)),
  ];
}

function ending(run) {
  const heading = run.ok ? "Answer" : run.status === "no_solution" ? "No solution" : "No accepted answer";
  const answer = run.answer && h(`p.answer.${/^.{1,60}$/.test(run.answer) ? "short" : "long"}`, run.answer);
  return h(`section.card.result.${run.ok && run.disputed ? "warn" : tone(standing(run))}`,
    h("h2", h("span.label", heading), run.status !== "answered" && badge(run.status)),
    run.reason && prose(run.reason),
    answer && (run.ok ? answer : labelled("The last attempt", output(run.answer))),
    run.evidence && h("p.evidence", badge(run.evidence), h("span", `${sentence(run.evidence_means)}.`)),
    run.agreement && agreement(run),
    run.explanation && labelled("Explanation", h("p.prose.explanation", run.explanation)),
    run.files.length > 0 && labelled("Files made", downloads(run.id, run.files)),
    run.backing && folded(`The code behind it (${run.backing.source})`,
      code(run.backing.code),
      run.backing.output && labelled("Output", output(run.backing.output)),
      run.backing.rerun && labelled("Rerun it with no model", output(run.backing.rerun)),
    ),
  );
}

function agreement({ agreement: { attempts, agreeing }, disputed }) {
  const said = `${agreeing} of ${attempts} independent attempts reached this answer.`;
  if (disputed) return h("p.agreement.note.bad", h("b", "Warning: "), agreeing ? `only ${said}` : said);
  return h("p.agreement", h(`span.badge.${agreeing === attempts ? "good" : "warn"}`, agreeing === attempts ? "agreed" : "majority"), " ", said);
}

const sentence = (text) => text[0].toUpperCase() + text.slice(1);

function followUp(runId) {
  const question = h("textarea", { rows: 1, required: "", "aria-label": "Follow-up", placeholder: "Ask a follow-up…" });
  const button = h("button.primary", "Ask");
  const submit = (event) => {
    event.preventDefault();
    if (button.disabled) return;
    button.disabled = true;
    startRun({ task: question.value, follows: runId }).catch(complain).finally(() => (button.disabled = false));
  };
  const form = h("form.card.follow-up", { submit }, question, button);
  submitOnCtrlEnter(form);
  return form;
}
