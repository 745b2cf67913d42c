// How a run ended: its answer, and all that a reader needs to trust it.

import { badge, copyButton, folded, h, labelled, output, standing, tone } from "./dom.js";
import { diffDownload, downloads, figures, reportButton } from "./files.js";
import { answer, code, prose } from "./markup.js";

export const CHECKS = {
  check: "Your check",
  tests: "Your tests",
  "self-check": "A self-check",
  examples: "The task's examples",
  trial: "A trial run",
  schema: "Your schema",
};
const HEADINGS = { waiting: "Waiting for your approval", no_solution: "No solution", cancelled: "Cancelled", failed: "It failed", interrupted: "Interrupted" };

export function result(run, backingPlace, waysOn) {
  const isDiff = run.diff && run.answer?.trim() === run.diff.trim();
  const isShort = run.answer && /^.{1,60}$/.test(run.answer) && (run.answer.match(/(?<!\S)\p{L}{2,}/gu) ?? []).length <= 2;
  const shown = (numbers) => (run.language ? code(run.answer, run.language) : answer(run.answer, numbers));
  const heading = run.ok ? "Answer" : (HEADINGS[run.status] ?? "No accepted answer");
  return h(`section.card.result.${run.ok && (run.disputed || run.agreement?.failed?.length) ? "warn" : tone(standing(run))}`,
    h("div.verdict",
      h("div.bar", h("h3.label", heading), run.ok && copyButton(() => run.answer, "Copy the answer"), run.stored && reportButton(run.id)),
      run.reason && h("p.reason", run.reason),
      run.answer && !isDiff && (run.ok
        ? values(run) || h(`div.answer.${isShort && !run.language ? "short" : "long"}`, shown(run.numbers))
        : labelled(run.evidence === "refuted" ? "The rejected answer" : "The last answer", shown())),
      run.evidence && h("p.evidence", badge(run.evidence), h("span", run.backing?.summary || `${sentence(run.evidence_means)}.`)),
      unsourced(run),
      run.agreement && agreement(run),
      run.agreement?.failed?.length > 0 && h("p.note.warn", `Attempt ${run.agreement.failed.join(" and ")} failed before it could answer, and is not counted.`),
      run.agreement && dissent(run),
      waysOn,
    ),
    h("div.support",
      figures(run.id, run.files),
      run.explanation && h("div.explanation", prose(run.explanation)),
      run.diff && labelled("Changes", code(run.diff, "diff")),
      (run.total_diff || run.diff) && diffDownload(run),
      run.total_diff && h("details", h("summary", "All changes so far"), code(run.total_diff, "diff")),
      run.files.length > 0 && labelled("Files", downloads(run.id, run.files)),
      run.backing && backingPlace,
    ),
  );
}

/** The code that found the answer, and the user's own check. The program that runs a check is not worth reading. */
export function backing(run, events) {
  if (!run.backing) return null;
  const { source, code: program, output: printed, rerun } = run.backing;
  const check = source === "check" && events.findLast(({ type }) => type === "run_started")?.check;
  const found = source in CHECKS ? finder(events) : { expert: source, code: program, output: printed };
  return folded("The code behind it",
    found && labelled(`Expert ${found.expert}`, code(found.code), found.output && output(found.output)),
    source in CHECKS && labelled(CHECKS[source], check && code(check), printed && output(printed)),
    rerun && labelled(`Rerun it with no model${run.stored ? ", on the server" : ""}`, code(command(run), "bash")),
  );
}

/** The last code that an expert ran before the last check, in the same attempt. */
function finder(events) {
  const check = events.findLast(({ type, passed }) => type === "answer_checked" && passed) ?? events.findLast(({ type }) => type === "answer_checked");
  const ran = ({ type, attempt, seq, reply }) => type === "expert_replied" && attempt === check.attempt && seq < check.seq && reply.ok && reply.code;
  return check && events.findLast(ran)?.reply;
}

/** A command with a `-` reads the code from standard input, so one that is to be pasted must bring its own. */
function command({ id, stored, backing: { rerun, code: program } }) {
  if (stored) return `conductor runs rerun ${id}`;
  let end = "END";
  while (program.includes(end)) end += "_";
  return rerun.split(" ").includes("-") ? `${rerun} <<'${end}'\n${program}\n${end}` : rerun;
}

function unsourced({ numbers, values: named }) {
  const texts = [...new Set(numbers.filter(({ source }) => source === "none").map(({ text }) => text))];
  const isNews = texts.length > 0 && (numbers.length > 1 || Object.keys(named).length === 0);
  return isNews && h("p.note.bad", h("b", "Warning: "), `no output has these numbers, and nor has the task: ${texts.slice(0, 20).join("; ")}`);
}

function agreement({ agreement: { attempts, agreeing, passed, failed }, disputed }) {
  if (passed && !disputed) return h("p.agreement", `${passed} of ${attempts} independent attempts passed the check.`);
  const said = `${agreeing} of ${attempts} independent attempts reached this answer.`;
  if (disputed) return h("p.agreement.note.bad", h("b", "Warning: "), agreeing ? `only ${said}` : said);
  const isUnanimous = agreeing === attempts && !failed?.length;
  return h("p.agreement", h(`span.badge.${isUnanimous ? "good" : "warn"}`, isUnanimous ? "agreed" : "majority"), h("span", said));
}

/** Several values, as the answer words them: it has their units, and every digit. */
function values({ values: named, answer: text, agreement: votes, numbers }) {
  const names = Object.keys(named ?? {});
  const lines = text.split("\n");
  if (names.length < 2 || lines.length !== names.length || !lines.every((line, at) => line.startsWith(`${names[at]}: `))) return null;
  return h("dl.answer.values", names.flatMap((name, at) => [
    h("dt", name),
    h("dd", answer(lines[at].slice(name.length + 2), numbers), votes?.parts[name] && h("small", `${votes.parts[name]} of ${votes.attempts} attempts`)),
  ]));
}

function dissent({ agreement: { near, rivals }, disputed }) {
  const shown = rivals.map(({ answer: text, attempts, evidence, backing: behind }) => h("li",
    h("p.evidence", evidence && badge(evidence), h("span", `Attempt ${attempts.join(" and ")}`)),
    answer(text ?? "No solution"),
    evidence === "computed" && folded("Its code", code(behind.code)),
  ));
  return [
    near && h("p.near", `Within 1% of it: ${near.attempts} more, from ${near.lowest} to ${near.highest}.`),
    shown.length > 0 && (disputed ? labelled : folded)("Other answers", h("ul.rivals", shown)),
  ];
}

const sentence = (text) => text[0].toUpperCase() + text.slice(1);
