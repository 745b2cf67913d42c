"""The values of the tune half's tasks. Each function has its task's id as its name."""

from datetime import date, datetime, timedelta, timezone
from fractions import Fraction as F

import sympy

from benchmarks.everyday.notation import INCH, POUND, about, cents, exact_or_about, rounded, table


def money_en_1():
    rate = F("0.069") / 12
    return cents(18500 * rate / (1 - (1 + rate) ** -60))


def money_de_1():
    return cents(2870 * F("0.347") + 12 * F("12.90") - 12 * 85)


def money_fr_1():
    return cents((684 * F("0.063") * F("1.789") + F("47.60")) / 3)


def units_en_1():
    return about(36 * 18 * 16 * INCH**3 * 1000)


def units_es_1():
    return about((2 + F(6, 16)) * POUND * 1000 * F(5, 8))


def units_zh_1():
    return about(F("3.5") * F(10000, 15) / (12 * INCH) ** 2)


def dates_en_1():
    return str(date(2025, 11, 19) + timedelta(90))


def dates_de_1():
    return str((date(2028, 3, 9) - date(2027, 10, 17)).days)


def dates_es_1():
    leaves = datetime(2026, 7, 1, 23, 55, tzinfo=timezone(timedelta(hours=2)))
    lands = leaves + timedelta(hours=12, minutes=40)
    return f"{lands.astimezone(timezone(timedelta(hours=-3))):%H:%M}"


def parts_en_1():
    rooms = {"Priya": F(14), "Tom": F(11), "Joanna": F("9.5")}
    return {name: cents(2150 * size / sum(rooms.values())) for name, size in rooms.items()}


def parts_fr_1():
    length, width = F("23.5"), F("14.2")
    return {"surface": rounded(length * width, 1), "périmètre": rounded(2 * (length + width), 1)}


def parts_zh_1():
    return {"社保": cents(13800 * F("0.105")), "公积金": cents(13800 * F("0.12"))}


def school_en_1():
    return str((2 + F(3, 4)) / F(5, 6) - F(1, 2))


def school_es_1():
    x = sympy.Symbol("x")
    return str(*sympy.solve(3 * (x - 4) / 5 + 2 - (x + 7) / 2))


def university_en_1():
    x = sympy.Symbol("x")
    return exact_or_about(sympy.integrate(x**2 * sympy.exp(-3 * x), (x, 0, 1)))


def university_fr_1():
    return exact_or_about(max(sympy.Matrix([[4, 1, 0], [1, 3, 1], [0, 1, 2]]).eigenvals()))


def files_en_1():
    rows = [row for row in table("bank.csv") if row["Category"] == "Groceries" and row["Date"].startswith("2026-03")]
    return cents(-sum(F(row["Amount"]) for row in rows))


def files_en_3():
    def minutes(clock):
        return int(clock[:2]) * 60 + int(clock[3:])

    worked = sum(minutes(row["out"]) - minutes(row["in"]) - int(row["break_min"]) for row in table("timesheet.csv"))
    return cents(F(worked, 60) * F("19.75"))


def files_de_1():
    rows = [row for row in table("ausgaben.csv", ";") if row["Art"] == "Handwerker" and row["Datum"].endswith("2025")]
    return cents(sum(F(row["Betrag"].replace(".", "").replace(",", ".")) for row in rows))


def files_zh_1():
    rows = [row for row in table("kucun.csv") if row["状态"] != "停售"]
    return cents(sum(int(row["数量"]) * F(row["进价"]) for row in rows))
