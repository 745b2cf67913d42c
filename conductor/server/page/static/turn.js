// One run in a conversation: its task, its result, and below that its rounds.

import { Attempts } from "./attempts.js";
import { follow, json, request } from "./client.js";
import { edit, showChosen } from "./composer.js";
import { complain, count, duration, fill, folded, h, moment } from "./dom.js";
import { code, prose, settled } from "./markup.js";
import { backing, result } from "./result.js";

const LONGEST_HEADLINE = 200;
const WAITING = "Waiting for its turn";
const CAN_RESUME = ["failed", "cancelled", "interrupted", "exhausted"];

export class Turn {
  element = h("article.turn");
  #given = h("div.given");
  #result = h("div", { "aria-live": "polite", tabindex: -1, click: ({ target }) => this.#goToStep(target.closest(".traced")?.dataset.step) });
  #backing = h("div");
  #facts = h("span.meta");
  #doing = h("span", WAITING);
  #attempts = new Attempts();
  #events = [];
  #shownEvents = 0;
  #stop = new AbortController();
  #run;
  #work;
  #tell;

  /** `tell` has `onStarted(run)`, `onEnded()` and `onDeleted(id, here)`. */
  constructor(run, signal, tell) {
    [this.#run, this.#tell] = [run, tell];
    this.#work = h("details.work", { toggle: () => this.#showRounds() }, h("summary", this.#facts), this.#attempts.element);
    const isHeadline = run.task.length <= LONGEST_HEADLINE && !run.task.trim().includes("\n");
    fill(this.element,
      h("header",
        h("div.bar", h("h2.label", run.id === run.thread ? "Task" : "Follow-up"), moment(run.started), h("button.quiet", { click: () => this.#delete() }, "Delete")),
        h(`div.task.${isHeadline ? "short" : "long"}`, prose(run.task)),
        this.#given,
      ),
      this.#result,
      this.#work,
    );
    this.#watch(AbortSignal.any([signal, this.#stop.signal])).catch((error) => {
      if (error.status === 404) tell.onDeleted(run.id, false);
      else complain(error);
    });
  }

  /** What it was asked, as far as that is known yet. */
  get request() { return { ...this.#run, files: [], ...this.#events.find(({ type }) => type === "run_started") }; }
  get status() { return this.#run.status; }
  get isStored() { return this.#run.stored; }
  get isOver() { return this.status !== "queued" && this.status !== "running"; }

  replaceWith(turn) {
    this.#stop.abort();
    this.element.replaceWith(...(turn ? [turn.element] : []));
  }

  async #watch(signal) {
    const isLive = !this.isOver;
    if (isLive) this.#showProgress(signal);
    else this.#showResult();
    const onEvent = (event) => {
      this.#events.push(event);
      this.#showRounds();
      if (event.type === "run_started") {
        fill(this.#given, inputs(event));
        showChosen();
      }
      const doing = isLive && advance(this.#run, event);
      if (doing) this.#doing.textContent = doing;
      // A resumed run that waits its turn is first sent the events of its earlier go.
      if (this.status === "queued" && event.type === "run_finished") this.#doing.textContent = WAITING;
    };
    let wasConnected = true;
    await follow(this.#run.id, signal, onEvent, (connected) => {
      if (connected !== wasConnected) complain(connected ? null : new Error("The connection to the server was lost. Reconnecting…"));
      wasConnected = connected;
      if (connected) this.#attempts.dropDrafts();
    });
    if (isLive) {
      this.#run = await json(`runs/${this.#run.id}`, { signal });
      this.#showResult();
      this.#tell.onEnded();
    }
    this.#events.push({ type: "stream_ended" });
    this.#showRounds();
    fill(this.#backing, backing(this.#run, this.#events));
  }

  #showProgress(signal) {
    Object.assign(this.#run, { rounds: 0, usage: { calls: 0, total_tokens: 0, cost: 0 } }); // the events count them again
    const cancel = h("button", { click: () => this.#post("cancel").catch(complain) }, "Cancel");
    fill(this.#result, h("div.card.working", h("span.spinner"), this.#doing, cancel));
    this.#work.open = true;
    this.#showFacts();
    const ticking = setInterval(() => (signal.aborted || this.isOver ? clearInterval(ticking) : this.#showFacts()), 200);
  }

  #showResult() {
    this.#showFacts();
    const hadFocus = this.#result.contains(document.activeElement);
    fill(this.#result, result(this.#run, this.#backing, !this.#run.ok && this.#waysOn()));
    if (hadFocus) this.#result.focus();
  }

  #goToStep(step) {
    if (!step) return;
    this.#work.open = true;
    this.#showRounds();
    const card = this.#work.querySelector(`[data-step="${CSS.escape(step)}"]`);
    card?.focus({ preventScroll: true });
    settled().then(() => card?.scrollIntoView({ block: "center" }));
  }

  /** The rounds of a finished run are only built once they are opened. */
  #showRounds() {
    if (!this.#work.open) return;
    while (this.#shownEvents < this.#events.length) this.#attempts.show(this.#events[this.#shownEvents++]);
  }

  #showFacts() {
    const { strategy, model, rounds, usage, seconds } = this.#run;
    const began = this.#events.findLast(({ type }) => type === "run_started")?.at ?? this.#run.started;
    const facts = [
      h("b", count(rounds, "round")),
      usage.total_tokens && count(usage.total_tokens, "token"),
      usage.cost && `$${usage.cost.toFixed(4)}`,
      duration(this.isOver ? seconds : Math.max(0, Date.now() / 1000 - began)),
      strategy,
      model,
    ];
    fill(this.#facts, facts.filter(Boolean).map((fact) => h("span", fact)));
  }

  #waysOn() {
    const refusal = h("p.note.bad", { role: "alert", hidden: "" });
    const again = (action, label, title, body) => {
      const click = async ({ target }) => {
        target.disabled = true;
        await this.#post(action, body).then(this.#tell.onStarted, (error) => (fill(refusal, error.message).hidden = false));
        target.disabled = false;
      };
      return h("button", { click, title }, label);
    };
    const call = this.#run.approval;
    if (call) {
      const decide = (label, approved) => again("approval", label, false, { approved, step: call.step });
      return h("div.part", h("pre.output.pending-call", call.instruction), h("div.actions", decide("Approve", true), decide("Refuse", false)), refusal);
    }
    return h("div.part", h("div.actions",
      this.isStored && CAN_RESUME.includes(this.status) && again("resume", "Resume", "Go on from where it stopped, repeating no finished call"),
      this.isStored && again("retry", "Retry", "Start again, with the same task, files and options"),
      h("button", { click: () => edit(this.request), title: "Put the task back in the form" }, "Edit"),
    ), refusal);
  }

  #post(action, body) {
    complain(null);
    return json(`runs/${this.#run.id}/${action}`, { method: "POST", body });
  }

  async #delete() {
    if (!confirm("Delete this run and its files?")) return;
    const { id } = this.#run;
    this.#stop.abort(); // or its stream would report the deletion as someone else's
    try {
      await request(`runs/${id}`, { method: "DELETE" });
    } catch (error) {
      if (error.status !== 404) {
        complain(error);
        return this.#tell.onStarted(this.#run);
      }
    }
    this.#tell.onDeleted(id, true);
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

function inputs({ files, follows, background, check }) {
  return [
    files.length > 0 && h("ul.chips", { "aria-label": "Attached files" }, files.map((name) => h("li.chip", name))),
    background && !follows && folded("The conversation before it", prose(background)),
    check && folded("Your check", code(check)),
  ];
}
