"""The names that mean something."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


TRIGONOMETRIC = _words("sin cos tan cot sec csc")
HYPERBOLIC = _words("sinh cosh tanh coth sech csch")
INVERTIBLE = TRIGONOMETRIC | HYPERBOLIC
INVERSES = frozenset("a" + name for name in INVERTIBLE)

# These may be written without brackets: sin x.
PREFIXES = INVERTIBLE | INVERSES | _words("sqrt cbrt exp ln log log2 log10 det")

ONE_ARGUMENT = (PREFIXES - {"log"}) | _words(
    """abs sign floor ceil trunc factorial factorial2 subfactorial gamma zeta erf LambertW re im arg conjugate degrees
    radians isprime nextprime prevprime prime primepi factorint primefactors divisors divisor_count totient mobius
    fibonacci lucas catalan bell bernoulli partition isqrt digit_sum digit_count numerator denominator simplify expand
    cancel together trigsimp inverse transpose trace rank rref nullspace eigenvals eigenvects charpoly norm eye len
    sorted print bin oct hex"""
)

FUNCTIONS = (
    PREFIXES
    | ONE_ARGUMENT
    | _words(
        """root pow mod round N atan2 hypot min max sum product mean median mode variance pvariance stdev pstdev gcd lcm
        binomial perm multinomial harmonic divisor_sigma mod_inverse crt factor apart collect coeff subs solve nsolve
        roots diff integrate limit series Matrix dot cross Rational Eq"""
    )
)

_SYNONYMS = {
    "abs": "fabs",
    "binomial": "comb choose nCr C binom combinations",
    "ceil": "ceiling",
    "conjugate": "conj",
    "csc": "cosec",
    "det": "determinant",
    "diff": "derivative differentiate",
    "digit_sum": "digitsum",
    "divisor_sigma": "sigma",
    "eigenvals": "eigenvalues",
    "eigenvects": "eigenvectors",
    "factor": "factorize factorise",
    "factorint": "prime_factorization",
    "fibonacci": "fib",
    "gcd": "gcf hcf",
    "integrate": "integral antiderivative",
    "inverse": "inv",
    "isprime": "is_prime",
    "limit": "lim",
    "mean": "average avg",
    "mod_inverse": "modinv",
    "N": "evalf float",
    "partition": "npartitions",
    "perm": "nPr P permutations",
    "product": "prod",
    "Rational": "Fraction",
    "series": "taylor",
    "sign": "sgn",
    "solve": "solveset",
    "sum": "summation",
    "totient": "euler_phi",
    "trace": "tr",
    "trunc": "int",
} | {"a" + name: "arc" + name for name in INVERTIBLE}

_SPELLINGS = {name: name for name in FUNCTIONS} | {
    synonym: name for name, synonyms in _SYNONYMS.items() for synonym in synonyms.split()
}
_ANY_CASE = {spelling.lower(): name for spelling, name in _SPELLINGS.items() if len(spelling) > 1}

GREEK = dict(
    zip(
        "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΦΩ",
        """alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi psi
        omega Gamma Delta Theta Lambda Phi Omega""".split(),  # noqa: SIM905
        strict=True,
    )
)
INFINITY = _words("oo inf infinity Infinity")
PI = _words("pi Pi PI")
SYMBOLS = frozenset(GREEK.values()) | INFINITY | PI

# Never the name of an unknown, however they are placed: "twenty-one" is no subtraction.
PROSE = _words(
    """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen
    eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred half twice dozen the is in on by an
    it not no yes how why what st nd rd th nan NaN None True False true false"""
)


def function_named(spelling: str) -> str | None:
    return _SPELLINGS.get(spelling) or _ANY_CASE.get(spelling.lower())


def is_symbol(name: str) -> bool:
    """Whether a name looks like mathematics (x, x1, v_max, theta) and not like a word."""
    stem = name.partition("_")[0].rstrip("0123456789")
    return len(stem) == 1 or stem in SYMBOLS
