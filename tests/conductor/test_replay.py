import asyncio

import pytest

from benchmarks import paper
from benchmarks.replay import replay


@pytest.mark.skipif(not paper.FOLDER.exists(), reason=paper.ABSENT)
def test_a_sample_of_the_papers_runs_reaches_the_recorded_answers():
    kinds, programs = asyncio.run(replay(paper.rows("transcripts.jsonl.gz")[::13], "local"))
    assert len(kinds) == 100
    assert sum(kind == "reached" for kind in kinds.values()) >= 99, kinds
    assert programs["of those with the recorded output or error"] >= 0.9 * programs["programs in the recordings"] > 0
