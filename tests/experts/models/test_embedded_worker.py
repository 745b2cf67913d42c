from experts.models.embedded_worker import without_loop


def test_a_loop_is_cut_to_its_first_turn():
    assert without_loop("So:\n" + "The answer is 10.\n" * 6 + "The an").strip() == "So:\nThe answer is 10."


def test_ordinary_repetition_is_no_loop():
    assert without_loop("grid = [" + "0, " * 20) is None
    assert without_loop("".join(f"print(x[{index}])\n" for index in range(40))) is None
