"""Counts the answers of independent attempts, part by part. What was executed weighs more."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace

from conductor.answers.answer import Answer, composed_answer
from conductor.answers.numbers import numbers_in
from conductor.answers.parts import Part, aligned
from conductor.answers.sameness import Comparer, Likeness
from conductor.records.run import Agreement, Near, Rival
from conductor.session.outcome import Outcome
from sandbox.languages.outline import words

# An execution breaks a tie, but never outvotes two attempts that agree.
_CLAIMED, _EXECUTED, _NO_VALUE = 4, 5, 3
_DECISIVE_LEAD = 3 * _CLAIMED
Compare = Callable[[int, int], Awaitable[Likeness]]
"""Of two attempts' answers, by the attempts' numbers."""


@dataclass(eq=False)
class _Camp:
    """The attempts that reached one answer, by number."""

    outcomes: dict[int, Outcome]
    near: dict[int, Outcome] = field(default_factory=dict)

    @property
    def weight(self) -> int:
        return sum(map(_weight, self.outcomes.values()))

    @property
    def best(self) -> int:
        """The best-backed attempt. Among equals, the most exact, and then the earliest."""

        def merit(number: int) -> tuple[float, ...]:
            answer = self.outcomes[number].answer
            return _weight(self.outcomes[number]), bool(answer and answer.kind != "text"), _exactness(answer), -number

        return max(self.outcomes, key=merit)


class Vote:
    def __init__(self, compare: Compare, comparer: Comparer, task: str) -> None:
        """`task` is empty where the data is in files, and not in its words."""
        self._compare, self._comparer = compare, comparer
        self._given = {number.value for number in numbers_in(task[:20_000])}
        self._camps: list[_Camp] = []
        """The leader is first."""
        self._by_part: list[dict[int, Part]] = []
        """For each part of the leading answer, the attempts that gave its most common value."""
        self.attempts = 0

    async def add(self, number: int, outcome: Outcome) -> None:
        """An attempt that gave no answer counts as made, and as agreeing with none."""
        self.attempts += 1
        if outcome.status not in ("answered", "no_solution"):
            return
        own = _Camp({number: outcome})
        for camp in self._camps:
            # With all of them: a rounded value may agree with two that differ.
            found = {await self._likeness(number, outcome, *other) for other in camp.outcomes.items()}
            if found == {"same"}:
                camp.outcomes[number] = outcome
                break
            if "different" not in found:
                camp.near[number] = outcome
                own.near |= camp.outcomes
        else:
            self._camps.append(own)
        self._camps.sort(key=self._backing, reverse=True)
        self._by_part = await self._count_parts()
        whole = (camp for camp in self._camps if all(camp.best in voters for voters in self._by_part))
        if (leader := next(whole, self._camps[0])) is not self._camps[0]:
            self._camps.sort(key=lambda camp: camp is not leader)
            self._by_part = await self._count_parts()

    def winner(self) -> tuple[int, Outcome] | None:
        if not self._camps:
            return None
        leader, *others = self._camps
        number, agreeing = leader.best, len(leader.outcomes)
        outcome = _most_exact(leader)
        if answer := outcome.answer:
            explanations = (each.answer.explanation for each in (outcome, *leader.outcomes.values()) if each.answer)
            outcome = replace(outcome, answer=replace(answer, explanation=next(filter(None, explanations), "")))
        if answer and not all(number in voters for voters in self._by_part):
            # No one execution gave all of these.
            chosen = [replace(v[min(v)], name=part.name) for part, v in zip(answer.parts, self._by_part, strict=True)]
            outcome, others = Outcome("answered", composed_answer(chosen), "claimed"), [leader, *others]
        agreeing = min(map(len, self._by_part), default=agreeing)
        if self.attempts < 2:
            return number, outcome
        agreement = Agreement(
            attempts=self.attempts,
            agreeing=agreeing,
            winner=number,
            passed=sum(each.evidence == "checked" for camp in self._camps for each in camp.outcomes.values()) or None,
            parts=dict(zip(answer.values if answer else (), map(len, self._by_part), strict=False)),
            near=_near(leader),
            rivals=[_rival(camp) for camp in others],
        )
        return number, replace(outcome, agreement=agreement)

    @property
    def is_settled(self) -> bool:
        """Two attempts agree on each part, or reasoning with rounded figures came near what a program computed."""
        if not self._camps:
            return False
        leader = self._camps[0]
        if min(map(len, self._by_part), default=len(leader.outcomes)) > 1:
            return True
        best = leader.outcomes[leader.best]
        has_decimals = best.answer and any(n.places for part in best.answer.parts for n in part.value.numbers)
        is_borne_out = any(each.evidence == "claimed" for each in leader.near.values())
        return bool(best.evidence == "computed" and has_decimals and is_borne_out)

    def needed(self, remaining: int) -> int:
        """The fewest of the `remaining` attempts that could settle it. None are needed once it is settled."""
        first, second, *_ = [*(camp.weight for camp in self._camps), 0, 0]
        for more in range(remaining):
            lead = first - second + more * _CLAIMED
            if lead > (remaining - more) * _EXECUTED or lead >= _DECISIVE_LEAD:
                return more
        return remaining

    def _backing(self, camp: _Camp) -> tuple[int, ...]:
        """Among equal weights: what others came near, and then the program that used most of the task's numbers."""
        best = camp.outcomes[camp.best]
        used = {number.value for number in numbers_in(best.backing.code[:20_000])} if best.backing else set()
        return best.evidence == "checked", camp.weight, len(camp.near), len(used & self._given), -camp.best

    async def _likeness(self, number: int, one: Outcome, other_number: int, other: Outcome) -> Likeness:
        if one.answer is None or other.answer is None:
            return "same" if one.answer == other.answer else "different"
        if (one.evidence == "checked") != (other.evidence == "checked") or _is_nan(one) or _is_nan(other):
            return "different"
        return await self._compare(number, other_number)

    async def _count_parts(self) -> list[dict[int, Part]]:
        leader = self._camps[0]
        first = leader.outcomes[leader.best]
        if not first.answer or len(parts := first.answer.parts) < 2 or first.evidence == "checked":
            return []
        outcomes = {number: outcome for camp in self._camps for number, outcome in camp.outcomes.items()}
        rows = {number: aligned(parts, each.answer.parts) for number, each in outcomes.items() if each.answer}
        counted = []
        for place, own in enumerate(parts):
            groups = [dict.fromkeys(leader.outcomes, own)]
            for number, row in rows.items():
                if row is None or number in leader.outcomes:
                    continue
                for group in groups:
                    if await self._comparer.values(group[min(group)].text, row[place].text) == "same":
                        group[number] = row[place]
                        break
                else:
                    groups.append({number: row[place]})
            counted.append(max(groups, key=lambda group: sum(_weight(outcomes[number]) for number in group)))
        return counted


def _weight(outcome: Outcome) -> int:
    answer = outcome.answer
    if answer is None or (answer.kind == "text" and not answer.claim and outcome.evidence == "claimed"):
        return _NO_VALUE
    if _is_nan(outcome):
        return _NO_VALUE
    return _CLAIMED if outcome.evidence == "claimed" else _EXECUTED


def _is_nan(outcome: Outcome) -> bool:
    """A calculation that failed is no answer, however often it fails."""
    answer = outcome.answer
    return bool(answer and answer.is_comparable and "nan" in words(answer.statement[:2000].replace("NaN", "nan")))


def _exactness(answer: Answer | None) -> float:
    return sum(part.value.exactness for part in answer.parts) if answer else 0


def _most_exact(camp: _Camp) -> Outcome:
    """A fraction or a formula is shown in place of its decimal. Digits that a model only typed are not more exact."""
    best = camp.outcomes[camp.best]
    if not best.answer or best.evidence == "checked":
        return best
    decimals = [number for part in best.answer.parts for number in part.value.numbers if number.places]
    for other in camp.outcomes.values():
        numbers = [number for part in other.answer.parts for number in part.value.numbers] if other.answer else []
        is_exact = other.answer and other.answer.kind == "values" and not any(each.places for each in numbers)
        if decimals and is_exact and _exactness(other.answer) > _exactness(best.answer):
            if {each.value for each in decimals} <= {each.value for each in numbers}:  # 0.75 is exact too
                return best
            return replace(best, answer=other.answer) if all(each.is_full_float for each in decimals) else other
    return best


def _near(camp: _Camp) -> Near | None:
    answers = [each.answer for each in (*camp.outcomes.values(), *camp.near.values()) if each.answer]
    if not camp.near or not all(answer.parts for answer in answers):
        return None
    texts = sorted((each.text for each in answers), key=lambda text: [each.value for each in numbers_in(text)])
    return Near(attempts=len(camp.near), lowest=texts[0], highest=texts[-1])


def _rival(camp: _Camp) -> Rival:
    best = camp.outcomes[camp.best]
    return Rival(answer=best.text, attempts=sorted(camp.outcomes), evidence=best.evidence, backing=best.backing)
