"""The values of the test half's tasks. Each function has its task's id as its name."""

import math
from collections import Counter
from datetime import date, datetime, timedelta
from fractions import Fraction as F
from itertools import combinations, pairwise

import sympy

from benchmarks.everyday.notation import FILES, INCH, MILE, about, cents, rounded, table


def money_en_2():
    return cents(F("187.40") * F("1.18") / 5)


def money_de_2():
    return cents(2450 * F("1.032") ** 5)


def money_fr_2():
    return cents(1248 * F("0.70") * F("0.85") + F("39.90"))


def units_en_2():
    return about(100 * 231 * INCH**3 * 1000 / (34 * MILE / 1000))


def units_es_2():
    return about(1150 * (12 * INCH) ** 2)


def units_zh_2():
    return rounded(F("7.5") * F(40, 60) * MILE / 1000, 2)


def dates_en_2():
    days = (date(2026, 3, 6) + timedelta(n) for n in range(1, 100))
    return str([day for day in days if day.weekday() < 5][38 - 1])


def dates_de_2():
    return str(date(2023, 8, 23) + timedelta(1000))


def dates_es_2():
    return str(date(2026, 1, 12) + timedelta(280))


def parts_en_2():
    [adults] = (n for n in range(144) if 12 * n + 7 * (143 - n) == 1411)
    return {"adult": str(adults), "kid": str(143 - adults)}


def parts_fr_2():
    net = F("1874.40") / F("1.2")
    return {"HT": cents(net), "TVA": cents(F("1874.40") - net)}


def parts_zh_2():
    [hens] = (n for n in range(48) if 2 * n + 4 * (47 - n) == 136)
    return {"鸡": str(hens), "兔": str(47 - hens)}


def school_en_2():
    pairs = list(combinations("r" * 5 + "b" * 4 + "g" * 3, 2))
    return str(F(sum(a == b for a, b in pairs), len(pairs)))


def school_es_2():
    return rounded(math.sqrt(4.5**2 - 1.3**2), 2)


def university_en_2():
    ill, well = F("0.02") * F("0.96"), F("0.98") * F("0.09")
    return rounded(100 * ill / (ill + well), 1) + "%"


def university_fr_2():
    n = sympy.Symbol("n", integer=True)
    return str(sympy.summation(n**2 / 4**n, (n, 1, sympy.oo)))


def files_en_2():
    units = Counter()
    for row in table("orders.csv"):
        units[row["region"]] += int(row["units"])
    [(region, most)] = units.most_common(1)
    return {"region": region, "units": str(most)}


def files_en_4():
    members = set((FILES / "members.txt").read_text(encoding="utf-8").split())
    return str(len(members - {row["email"].lower() for row in table("payments.csv")}))


def files_de_2():
    days = pairwise(table("zaehler.csv", ";"))
    used = {now["Datum"]: F(now["kWh"].replace(",", ".")) - F(before["kWh"].replace(",", ".")) for before, now in days}
    return str(datetime.strptime(max(used, key=used.get), "%d.%m.%Y").date())


def files_zh_2():
    marks = [int(row["数学"]) for row in table("chengji.csv") if row["班级"] == "二班" and row["数学"] != "缺考"]
    return rounded(F(sum(marks), len(marks)), 1)
