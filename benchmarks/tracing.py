"""How often tracing misses an altered number or marks a true one, and how its time grows. No model is used.

The reports are generated: tables as pandas prints them, and sentences about them in six languages' notations.
"""

import argparse
import random
import time
from collections import Counter

import numpy as np
import pandas as pd

from conductor.checks.tracing import Printed, trace

# The separators of thousands and of decimals, what follows a percentage, a scale with its word, and two sentences.
LANGUAGES = {
    "en": (",", ".", "%", (1e6, " million"), "{label} came to {number}.", "Overall, the figure is {number}."),
    "de": (".", ",", " %", (1e6, " Mio."), "Auf {label} entfallen {number}.", "Insgesamt sind es {number}."),
    "fr": ("\u202f", ",", " %", (1e6, " millions"), "{label} atteint {number}.", "En tout, on trouve {number}."),
    "ru": (" ", ",", "%", (1e6, " млн"), "На {label} приходится {number}.", "Всего получается {number}."),
    "zh": (",", ".", "%", (1e4, "万"), "{label}为{number}。", "总体为{number}。"),
    "ja": (",", ".", "％", (1e4, "万"), "{label}は{number}です。", "全体では{number}です。"),
}
REGIONS = ["North", "South", "East", "West", "Centre", "Coast", "Islands", "Highlands"]


def analysis(seed):
    """The outputs, and the facts in them: a label if it has one, a value, and its kind."""
    numbers, rows = np.random.default_rng(seed), random.Random(seed).choice([60, 400, 5000])
    table = pd.DataFrame({"region": numbers.choice(REGIONS[: numbers.integers(3, 9)], rows)})
    table["units"], table["price"] = numbers.integers(1, 40, rows), numbers.lognormal(4, 1, rows).round(2)
    table["revenue"] = table.units * table.price
    groups = table.groupby("region").agg(orders=("units", "size"), revenue=("revenue", "sum"), price=("price", "mean"))
    groups["share"] = groups.revenue / groups.revenue.sum()
    outputs = [f"{groups.round(4).to_string()}\nTotal revenue: {table.revenue.sum():.2f}"]
    facts = [(None, table.revenue.sum(), "amount")]
    kinds = {"orders": "count", "revenue": "amount", "price": "amount", "share": "share"}
    facts += [
        (region, groups.round(4).loc[region, name], kind) for region in groups.index for name, kind in kinds.items()
    ]
    if seed % 2:
        outputs.append(table.describe().to_string())
        facts += [(None, table[name].mean(), "amount") for name in ("price", "revenue")]
    if seed % 3 == 0:
        outputs.append(table.head(600).to_string())
    return [Printed(str(step), text, "print(result)") for step, text in enumerate(outputs)], facts


def written(value, kind, language, dice):
    group, point, percent, (scale, word), *_ = LANGUAGES[language]
    places, suffix = (0, "") if kind == "count" else (dice.choice([0, 1, 2, 2]), "")
    if kind == "share":
        value, places, suffix = value * 100, dice.choice([0, 1, 1]), percent
    elif kind == "amount" and value > scale and dice.random() < 0.5:
        value, places, suffix = value / scale, dice.choice([1, 2]), word
    return f"{value:,.{places}f}".translate(str.maketrans({",": group, ".": point})) + suffix


def altered(text, dice):
    """With one digit changed, or two swapped."""
    places = [at for at, each in enumerate(text) if each.isdecimal()]
    while True:
        letters, at = list(text), dice.choice(places)
        if (other := at + 1) in places and dice.random() < 0.4:
            letters[at], letters[other] = letters[other], letters[at]
        else:
            letters[at] = dice.choice("123456789")
        if "".join(letters) != text and letters[0] != "0":
            return "".join(letters)


def errors(seeds):
    counts = Counter()
    for seed in seeds:
        dice, (outputs, facts) = random.Random(seed), analysis(seed)
        language = dice.choice(list(LANGUAGES))
        for label, value, kind in dice.sample(facts, 10):
            true = written(value, kind, language, dice)
            for name, number in (("true", true), ("altered", altered(true, dice))):
                sentence = LANGUAGES[language][4 if label else 5].format(label=label, number=number)
                is_marked = any(each.source == "none" for each in trace(sentence, [], outputs))
                counts[name] += 1
                counts[f"{name} marked"] += is_marked
                if is_marked == (name == "true"):
                    counts[f"wrong: {name} {kind}, {sum(map(str.isdecimal, number))} digits"] += 1
    return counts


def growth():
    dice, seconds = random.Random(0), []
    for rows in (5000, 50_000):
        output = Printed("1", "\n".join(f"{n} {dice.uniform(0, 1000):.2f}" for n in range(rows)), "print(table)")
        answer = " and ".join(f"{dice.uniform(0, 1000):.{dice.choice([0, 1, 2])}f}" for _ in range(1000))
        began = time.perf_counter()
        matched = sum(each.source == "output" for each in trace(answer, [], [output]))
        seconds.append(time.perf_counter() - began)
        print(f"{rows:,} rows: {matched} of 1,000 random numbers match, in {seconds[-1]:.2f} s")
    print(f"Ten times the output takes {seconds[1] / seconds[0]:.1f} times as long")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=1000, help="those below 1,000 are for tuning")
    parser.add_argument("--reports", type=int, default=300)
    arguments = parser.parse_args()
    found = errors(range(arguments.first_seed, arguments.first_seed + arguments.reports))
    for kind in ("altered", "true"):
        marked = found[f"{kind} marked"]
        print(f"{kind}: {marked:,} of {found[kind]:,} marked, {marked / found[kind]:.1%}")
    print(*(f"  {kind}: {count}" for kind, count in sorted(found.items()) if kind.startswith("wrong")), sep="\n")
    growth()
