import asyncio
import json

import pytest

from conductor.evals.graders import Grader
from tests.conductor.evals.graders.helpers import no_sandbox

REGION = {"region": "West", "sales": 1200}
SHARES = {"Anna": "30.50", "Ben": "19.50"}
CASES = {
    ("Wie viel sind 2.410,76 € mit 19 % Steuer?", "2868.81"): {
        "correct": [
            *("2.868,81 €", "2868,81", "2868.81", "2,868.81", "2868.8125", "2 868,81 €", r"\boxed{2.868{,}81}"),
            "Mit 19 % Steuer sind das **2.868,81 €**.",
            "Antwort: 2.868,81 Euro (davon 458,05 € Steuer)",
            "Die Steuer beträgt 458,05 €, zusammen also 2.868,81 €.",
            "El total es de 2.868,81 €.",
            "Ça fait 2\u202f868,81 € au total.",
            "一共是2868.81元。",
            "Final answer: 2,868.8125, or 2,868.81 to the cent.",
        ],
        "wrong": [
            *("2.868,80 €", "2.869 €", "2868.8", "286881", "-2868.81", "12.868,81 €", "2868.81 + 10", "Keine Ahnung."),
            "Final answer: Es sind nicht 2.868,81 €.",
            "First 2868.81, and then less.\nFinal answer: 2800",
        ],
        "undecided": ["2.800 € oder 2.868,81 €", "2.868,81 €, also 2.900 €", "Es sind 2.900 € (vorher 2.868,81 €)."],
    },
    ("which region sold most", json.dumps(REGION)): {
        "correct": [
            *("West, with 1200 sales.", "west 1,200", "West (1200)", "1200, in the West", json.dumps(REGION)),
            "East sold 900.\n\nFinal answer: West, with 1200 sales.",
            r"It is the West, with \boxed{1200} sales.",
            "(a) \\boxed{West}\n\nNow add up its 14 rows.\n\n(b) \\boxed{1200}",
            '>> FINAL ANSWER:\n"""\nWest, with 1200 sales.\n"""',
            "Final answer:\n1. Region: West\n2. Sales: 1200",
        ],
        "wrong": [
            *("West", "1200", "East, with 1200 sales.", "West, with 120 sales.", "Western, 1200", "Not West: 1200"),
            "West has 900.\nFinal answer: East, with 1200 sales.",
        ],
    },
    ("split 50 between Anna and Ben", json.dumps(SHARES)): {
        "correct": [
            *(
                "30.50, 19.50",
                "Ben pays $19.50 and Anna $30.50.",
                "19.5 for Ben, 30.5 for Anna",
                "Anna 30,50; Ben 19,50",
            ),
            "Anna and Ben pay 30.50 and 19.50 of the 50.",
            "Anna pays 30.50 and Ben 19.50, which is less than Anna.",
        ],
        "wrong": ["Anna pays 19.50 and Ben 30.50.", "30.50 for Ben, 19.50 for Anna", "Anna 30.50", "30.50, 19.00"],
        "undecided": ["19.50, 30.50"],
    },
    ("100 for 4 of us, in liters each", "25"): {
        "correct": [
            *("25 each, for a total of 100.5.", "25 € par personne, soit 101 € au total.", "每人25元，合计101元。"),
            *("25 liters, or 6.6 gallons.", "You each get 25, across 9 bottles."),
        ],
        "undecided": [
            *("25, so 26 in total", "25 cups, so 6 liters", "25 liters or 250 liters", "25 but 27 is right"),
            *("The total is 25, so 100.5", "$25, which makes $250 each", "25, and so 5"),
        ],
    },
    ("the plot", '{"surface": "333.7", "perimeter": "75.4"}'): {
        "correct": [
            *("Perimeter 75.4 m; area 333.7 m²", "333,7 m2 et 75,4 m", "333.7 and 75.4, which add up to 409.1"),
            r"\boxed{\begin{aligned} \text{surface} &= 333.7 \\ \text{perimeter} &= 75.4 \end{aligned}}",
        ],
        "wrong": ["Perimeter 333.7, area 75.4", "Area 75.4 and perimeter 333.7"],
    },
    ("猫狗各几只", '{"猫": 6, "狗": 15}'): {
        "correct": ["猫有6只，狗有15只。", "15只狗，6只猫", "答案：猫6只、狗15只"],
        "wrong": ["猫有15只，狗有6只。", "猫有16只，狗有15只。"],
    },
    ("30 days after 2 feb 2026", "2026-03-04"): {
        "correct": [
            *("2026-03-04", "March 4, 2026", "Wed 4th of March", "Mar. 4", "3/4/2026", "04.03.2026", "4.3.26"),
            *(
                "Am Mittwoch, dem 4. März 2026.",
                "El 4 de marzo de 2026.",
                "Le 4 mars 2026",
                "是2026年3月4日。",
                "3月4号",
            ),
            *("Final answer: It is due on March 4.", "04-Mar-2026", "datetime.date(2026, 3, 4)"),
            "It is March 4th, 30 days after February 2.",
            r"\boxed{\text{March 4, 2026}}",
        ],
        "wrong": ["March 5, 2026", "March 4, 2027", "14 March", "03.04.2026", "Es ist der 3/4/2026", "March 2026", "4"],
        "undecided": ["March 3 or March 4", "March 4, so March 5"],
    },
    ("when do i land", "14:05"): {
        "correct": [
            *("14:05", "At 2:05 p.m.", "Um 14.05 Uhr", "à 14h05", "下午2点05分", "A las 14:05 del 3 de mayo."),
            *("2:05 de la tarde", "2:05 Uhr nachmittags", "14.05 h", r"\boxed{14{:}05}", "2026-05-03 14:05:00-03:00"),
            "Llegas a las 14:05 a Lima.",
        ],
        "wrong": ["2:05", "2:05 am", "14:50", "1405"],
    },
    ("26.2 miles in km", "≈42.1648"): {
        "correct": ["42.2 km", "About 42.16 kilometres.", "Una carrera de 42,165 km.", "26.2 miles is 42.16 km"],
        "wrong": ["43 km", "41.9", "26.2"],
    },
    ("how many days", "12"): {
        "correct": ["12", "twelve", "12 days, up to 9 March 2028", "Es sind 12 Tage bis zum 09.03.2028."],
        "wrong": ["12.4", "12 March", "120"],
    },
    ("what chance", "12.5%"): {"correct": ["12,5 %", "0.125", "1/8", "12.46%"], "wrong": ["0.125%", "12%", "13%"]},
    ("quel jour", '{"jour": ["mercredi", "Wednesday"], "ville": "Orléans"}'): {
        "correct": ["Mercredi, à Orleans.", "Wednesday in Orléans"],
        "wrong": ["Jeudi, à Orléans.", "Ce n'est pas mercredi, à Orléans."],
    },
    ("the root", json.dumps([r"1 + \sqrt{2}", "≈2.41421"])): {
        "correct": ["sqrt(2) + 1", "2.414", r"La racine vaut $1+\sqrt{2}$.", "Elle vaut 1 + √2 ≈ 2,414."],
        "wrong": ["1 - sqrt(2)", "2.5"],
    },
    ("?", "{}"): {"error": ["1"]},
    ("?", '{"a": null}'): {"error": ["1"]},
    ("?", '{"a": 1, "b": "x^2"}'): {"error": ["1"]},
}


@pytest.fixture(scope="module")
def grader():
    grader = Grader("parts", no_sandbox)
    yield grader
    asyncio.run(grader.aclose())


@pytest.mark.parametrize(
    ("task", "target", "output", "expected"),
    [(*case, output, verdict) for case, outputs in CASES.items() for verdict in outputs for output in outputs[verdict]],
)
def test_verdict(grader, task, target, output, expected):
    assert asyncio.run(grader.grade(input=task, target=target, output=output)).verdict == expected
