"""Search time over many notes: python -m benchmarks.memory"""

import argparse
import itertools
import random
import statistics
import tempfile
import time
from pathlib import Path

from experts.memory.expert import _consult
from experts.memory.store import FileNotes, open_notes

COMMON_WORDS = "the of and to in is that for it with as was on be by at this are from or".split()  # noqa: SIM905
COMMON_HAN = "的一是不了人我在有他这中大来上国个到说们"
WORDS = COMMON_WORDS + [f"w{rank}" for rank in range(20, 30_000)]
HAN = list(dict.fromkeys([*COMMON_HAN, *map(chr, range(0x5000, 0x5C00))]))
QUERIES = {
    "a rare word": "w20000",
    "the commonest word": "the",
    "five common words": "the of and to in",
    "a question": "what is the w300 of w45 in w2500",
    "twenty common words": " ".join(COMMON_WORDS),
    "sixty words": " ".join(WORDS[:600:10]),
    "no match": "zebra",
    "Chinese, one character": "的",
    "Chinese, a sentence": "我在这中国的一个人是不是他们",
}


def texts(count):
    """Words and characters follow Zipf's law. One note in five is Chinese."""
    chance = random.Random(0)
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
    for number in range(count):
        symbols, space = (HAN, "") if number % 5 == 0 else (WORDS, " ")
        yield space.join(chance.choices(symbols, cum_weights=weights[: len(symbols)], k=chance.randint(10, 50)))


def milliseconds(repeats, function, *arguments):
    """On the clock, and of the processor's time, which a busy machine changes less."""
    wall, processor = [], []
    for _ in range(repeats):
        start, used = time.perf_counter(), time.process_time()
        function(*arguments)
        wall.append(time.perf_counter() - start)
        processor.append(time.process_time() - used)
    return f"{1000 * statistics.median(wall):7.1f}  (CPU {1000 * statistics.median(processor):.1f})"


def found_again(database, stored, trials=200):
    """How often four words or eight characters of a note bring it among the five results."""
    chance, found = random.Random(1), 0
    for number in chance.sample(range(len(stored)), min(trials, len(stored))):
        words = stored[number].split()
        query = " ".join(chance.sample(words, 4)) if len(words) > 1 else stored[number][1:9]
        found += f"n{number}" in [note.key for note in FileNotes(database, "bench").search(query)]
    return f"{found} of {min(trials, len(stored))} times"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--notes", type=int, default=10_000)
    stored = list(texts(parser.parse_args().notes))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with open_notes(folder) as database, (notes := FileNotes(database, "bench")).transaction():
            for number, text in enumerate(stored):
                notes.store(f"n{number}", text)
        print(f"{len(stored):,} notes, {(folder / 'memory.db').stat().st_size / 2**20:.0f} MiB")
        print("Median ms for a whole instruction, with opening and closing the file:")
        for label, query in QUERIES.items():
            print(f"  search, {label:24}{milliseconds(3, _consult, f'search {query}', folder, 'bench')}")
        for instruction in ("recall n7", "list", "store k = v"):
            print(f"  {instruction:32}{milliseconds(21, _consult, instruction, folder, 'bench')}")
        with open_notes(folder) as database:
            print(f"A note is found again from a few of its words: {found_again(database, stored)}")


if __name__ == "__main__":
    main()
