"""Spellings that mean the same. A word that isn't here agrees only with itself, so a gap costs at most an attempt."""


def _by_spelling(*rows: str) -> dict[str, str]:
    return {spelling: row.split()[0] for row in rows for spelling in row.split()}


UNITS = _by_spelling(
    "$ usd dollar dollars dólar dólares 美元",
    "€ eur euro euros 欧元",
    "£ gbp",
    "¥ 元 块 円 yuan yen",
    "cent cents centimes céntimos centavos",
    "mm millimeter millimeters millimetre millimetres",
    "cm centimeter centimeters centimetre centimetres 厘米",
    "m meter meters metre metres mètre mètres metro metros 米",
    "km kilometer kilometers kilometre kilometres kilomètres kilómetros 公里 千米",
    "ft foot feet",
    "in inch inches",
    "mi mile miles",
    "g gram grams gramm grammes gramos 克",
    "kg kilogram kilograms kilogramm kilos 千克 公斤",
    "lb lbs pound pounds",
    "oz ounce ounces",
    "l liter liters litre litres litros 升",
    "s sec second seconds sekunden secondes segundos 秒",
    "min minute minutes minuten minutos 分钟",
    "h hr hrs hour hours stunden heures horas 小时",
    "day days tag tage jour jours día días 天",
    "year years jahr jahre ans año años 年",
    "° degree degrees grad degrés grados 度",
    "% percent prozent pourcent",
)
SCALES = {
    spelling: 10**power
    for power, row in {
        3: "thousand tausend mille mil 千",
        4: "万 萬",
        6: "million millions millionen millón millones milhões milioni млн",
        8: "亿 億",
        9: "billion milliard milliards milliarden млрд",
        12: "trillion",
    }.items()
    for spelling in row.split()
}
MONTHS = {
    spelling: number
    for number, row in enumerate(
        [
            "january jan januar janvier enero",
            "february feb februar février febrero",
            "march mar märz mars marzo",
            "april apr avril abril",
            "may mai mayo",
            "june jun juni juin junio",
            "july jul juli juillet julio",
            "august aug août agosto",
            "september sep sept septembre septiembre",
            "october oct oktober octobre octubre",
            "november nov novembre noviembre",
            "december dec dezember décembre diciembre",
        ],
        1,
    )
    for spelling in row.split()
}
_CIRCULAR = ("sin", "cos", "tan", "sec", "csc", "cot")
FUNCTIONS = {"sqrt", "pi", "log", "ln", "exp", *_CIRCULAR, *(f"arc{name}" for name in _CIRCULAR)}
MATHEMATICS = {*FUNCTIONS, "oo", "inf", "infinity", "or", "and", "mod", "squared", "cubed", "pmatrix", "bmatrix"}
"""Words that belong to a formula, and are neither prose nor a unit."""
