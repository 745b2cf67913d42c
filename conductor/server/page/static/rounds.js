// Turns an attempt's events into its rounds, one event at a time.

import { count, duration, fill, folded, h, labelled, output } from "./dom.js";
import { figuresAsWritten } from "./files.js";
import { answer, code, Draft, prose } from "./markup.js";
import { CHECKS } from "./result.js";

const ANSWER = /FINAL ANSWER:\W{0,6}?"""\n?([^]*)"""\s*$/;
const REFERENCE = /<<(?:(task)|output ?(\d*))>>/gi;
const MOST_FROM_CODE = 5;
const ENDINGS = { error: "It failed.", timeout: "It was stopped at the time limit.", memory: "It ran out of memory." };

export class Rounds {
  element = h("ol.rounds", { "aria-label": "Rounds" });
  #calls = new Map();
  #drafts = new Map();
  #round = null;

  get endsWithAnswer() {
    return Boolean(this.#round?.said?.contains(this.#round.proposal ?? null));
  }

  show(event) {
    this[event.type]?.(event);
  }

  /** `accepted` is the answer with its references filled in. A call with no reply must not look as if one may come. */
  close(accepted) {
    if (accepted && this.endsWithAnswer) fill(this.#round.proposal, labelled("Its answer", answer(accepted)));
    for (const call of this.#calls.values()) if (!call.replied) fill(call.facts, "no reply");
    for (const draft of this.#drafts.values()) draft.element.classList.remove("writing");
  }

  dropDrafts() {
    for (const step of this.#drafts.keys()) this.#dropDraft(step);
  }

  text_written({ step, text }) {
    if (!this.#drafts.has(step)) {
      const [draft, call] = [new Draft(), this.#calls.get(step.split("/")[0])];
      this.#drafts.set(step, draft);
      if (call) call.card.append(draft.element);
      else this.#add(draft.element);
    }
    this.#drafts.get(step).append(text);
  }

  round_started({ round }) {
    this.#round = { facts: h("span.facts"), body: h("div.steps") };
    const title = h("h4", h("span.marker", { "aria-hidden": "true" }, String(round)), `Round ${round}`, this.#round.facts);
    this.element.append(h("li", title, this.#round.body));
  }

  model_called({ step, spend, seconds }) {
    this.#dropDraft(step);
    const call = this.#calls.get(step.split("/")[0]);
    if (call) Object.assign(call, { byModel: true, tokens: call.tokens + (spend.total_tokens ?? 0) });
    else if (/^(\d+:)?\d+$/.test(step) && this.#round) fill(this.#round.facts, cost(spend.total_tokens, seconds));
  }

  conductor_replied({ text, remark }) {
    // A reply in neither of the two formats is shown as it was written.
    const proposed = text.match(ANSWER)?.[1];
    this.#round.proposal = proposed && h("div", labelled("Proposed answer", answer(inWords(proposed))));
    this.#round.said = h("div.steps", proposed ? [remark && prose(remark), this.#round.proposal] : prose(inWords(text)));
    this.#round.remark = remark;
    this.#add(this.#round.said);
  }

  expert_called({ step, expert, instruction }) {
    if (this.#isOneOfMany(step)) return;
    this.#keepOnlyTheRemark();
    const call = {
      instruction,
      tokens: 0,
      facts: h("span.facts", h("span.badge.busy", "working")),
      asked: labelled("Instruction", expert === "Calculator" ? code(instruction) : prose(instruction)),
    };
    call.card = h("section.card.call", { "data-step": step, tabindex: -1 }, h("h5", `Expert ${expert}`, call.facts), call.asked);
    this.#calls.set(step, call);
    this.#add(call.card);
  }

  code_executed({ run_id, step, code: source, language, execution }) {
    const call = this.#calls.get(step.split("/")[0]);
    if (!call) return;
    if (call.instruction.includes(source)) call.asked.remove();
    call.executed = true;
    const printed = [execution.stdout, execution.stderr, ENDINGS[execution.status]].filter(Boolean);
    const result = labelled(
      `Output · ${execution.backend} sandbox`,
      output(printed.map((text) => text.trimEnd()).join("\n") || "Nothing was printed."),
      figuresAsWritten(run_id, execution.versions),
    );
    result.classList.toggle("failed", execution.status !== "ok");
    call.card.append(code(source, language), result);
  }

  expert_replied({ step, reply, seconds }) {
    const call = this.#calls.get(step);
    if (!call) return;
    call.replied = true;
    for (const draft of call.card.querySelectorAll(".writing")) draft.classList.remove("writing");
    fill(call.facts, !reply.ok && h("span.badge.bad", "failed"), cost(call.tokens, seconds));
    const said = labelled("Reply", call.byModel && !call.executed ? prose(reply.output) : output(reply.output));
    const exchange = [!call.asked.isConnected && call.asked, said];
    call.card.append(call.executed ? folded("As the conductor saw it", ...exchange) : said);
  }

  answer_checked({ source, answer: text, passed, reason }) {
    this.#keepOnlyTheRemark();
    const verdict = h(`span.badge.${passed ? "good" : "bad"}`, passed ? "passed" : "rejected");
    this.#add(h("section.card.call",
      h("h5", CHECKS[source], h("span.facts", verdict)),
      text && labelled("Answer", answer(text)),
      reason && labelled("Result", output(reason)),
    ));
  }

  approval_decided({ expert, approved }) {
    this.#add(h("p.note.plain", `The call to Expert ${expert} was ${approved ? "approved" : "refused"}.`));
  }

  /** A program may make thousands of calls. Past its first few, they are only counted. */
  #isOneOfMany(step) {
    const program = step.includes("/") && this.#calls.get(step.split("/")[0]);
    if (!program || (program.made = (program.made ?? 0) + 1) <= MOST_FROM_CODE) return false;
    if (!program.tally) this.#add((program.tally = h("p.muted")));
    program.tally.textContent = `The code made ${count(program.made - MOST_FROM_CODE, "more call")}.`;
    return true;
  }

  notice({ level, message }) {
    this.#add(h(`p.note.${level === "warning" ? "warn" : "plain"}`, message));
  }

  /** The events that follow hold the finished reply. */
  #dropDraft(step) {
    this.#drafts.get(step)?.element.remove();
    this.#drafts.delete(step);
  }

  /** The cards that follow say the rest. */
  #keepOnlyTheRemark() {
    if (this.#round?.said) fill(this.#round.said, this.#round.remark && prose(this.#round.remark));
  }

  #add(node) {
    if (this.#round) this.#round.body.append(node);
    else this.element.append(h("li", node));
  }
}

const inWords = (text) =>
  text.replace(REFERENCE, (_, task, number) => (task ? "(the task)" : number ? `(the output of call ${number})` : "(the latest output)"));
const cost = (tokens, seconds) => [tokens && count(tokens, "token"), duration(seconds)].filter(Boolean).join(" · ");
