// A run's attempts, each with rounds of its own. A run that makes only one shows just its rounds.

import { badge, fill, h, labelled } from "./dom.js";
import { answer } from "./markup.js";
import { Rounds } from "./rounds.js";

export class Attempts {
  element = h("div.attempts");
  #attempts = new Map();

  show(event) {
    if (event.type === "run_started") return;
    if (event.type === "run_finished" || event.type === "stream_ended") return this.#close(event.run);
    const attempt = this.#attempts.get(event.attempt) ?? this.#open(event.attempt);
    if (event.type === "attempt_finished") this.#finish(attempt, event);
    else attempt.rounds.show(event);
    if (event.type === "notice" && event.message.startsWith(`Attempt ${event.attempt} failed.`)) fill(attempt.facts, badge("failed"));
  }

  /** After a reconnect, the server sends each unfinished reply from its start. */
  dropDrafts() {
    for (const { rounds } of this.#attempts.values()) rounds.dropDrafts();
  }

  #markWinner(number) {
    const facts = this.#attempts.get(number)?.facts;
    if (facts && !facts.querySelector(".winner")) facts.append(h("span.badge.good.winner", "chosen"));
  }

  #close(run) {
    this.#markWinner(run?.agreement?.winner);
    for (const { rounds } of this.#attempts.values()) rounds.close(this.#attempts.size === 1 && run?.ok && run.answer);
  }

  #open(number) {
    const attempt = { rounds: new Rounds(), facts: h("span.facts"), ending: h("div") };
    attempt.section = h("section.attempt", h("h3", `Attempt ${number}`, attempt.facts), attempt.rounds.element, attempt.ending);
    const next = Math.min(...[...this.#attempts.keys()].filter((other) => other > number));
    this.element.insertBefore(attempt.section, this.#attempts.get(next)?.section ?? null);
    this.#attempts.set(number, attempt);
    if (number > 1) this.element.classList.add("several");
    return attempt;
  }

  #finish({ rounds, facts, ending }, { method, answer: text, evidence }) {
    rounds.close(text);
    fill(facts, method, badge(evidence ?? "no answer"));
    fill(ending, text && !rounds.endsWithAnswer && labelled("Its answer", answer(text)));
  }
}
