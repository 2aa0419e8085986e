"""Results hold both sides' programs as data. Their pseudo-code is made when someone reads it."""

import json

import numpy as np
import pytest
import torch

import zeroulp
from harness.api.results import Result as PublicResult
from harness.arithmetic.functions import Table
from harness.arithmetic.storing import unpack
from harness.cases.collect import collect
from harness.cases.inputs import inputs_of
from harness.diagnose.families import model_of
from harness.diagnose.samples import Sample, interpreter_for
from harness.store.folder import RunFolder
from harness.store.results import Result
from tests.support import REFERENCE, ROOT, case, kernels, needs_avx2, result_of, sides_of

pytestmark = needs_avx2


def through_the_journal(result):
    return Result.from_fields(json.loads(result.to_line()))


def assert_replays(result, call, inputs, candidate):
    """Of a proven result: the stored programs give both sides' bits, and each step has its stated dtype and axes."""
    model = model_of(call)
    interpreter, proven = interpreter_for(model, [inputs]), [n for f in result.findings for n in f.outputs]
    for program, side in zip(unpack(result.programs), (candidate, REFERENCE), strict=True):
        assert Sample.of(model, interpreter, [side.run(call, inputs)]).only(proven).is_given_by(program), result.config
        every = program._replace(outputs=dict(enumerate(range(len(program.steps)))))
        for index, values in interpreter.run(every, every.outputs).items():
            step = program.steps[index]
            spanned = {axis for axis, length in zip(program.axes, values.shape[1:], strict=True) if length > 1}
            assert values.dtype == step.dtype and spanned <= set(step.axes), (result.config, step)


@pytest.mark.slow
def test_the_programs_of_the_default_sweep_replay_from_the_journal():
    sides, replayed = sides_of(), []
    for one in collect([ROOT / "configs/default.yaml"]).cases[::41]:
        result = result_of(sides, one, "fast")
        stored = through_the_journal(result)

        assert stored.programs == result.programs
        if stored.programs and stored.evidence == "proven" and one.call.manner.layout == "packed":
            assert_replays(stored, one.call.made(usage="plain"), inputs_of(one), kernels("fast"))
            replayed.append(one.api)

    assert len(replayed) > 25 and len(set(replayed)) > 5


def own_exp(x):
    return torch.exp(x / 2) * torch.exp(x / 2)


def softmax_with_its_own_exp(x, dim):
    e = own_exp(x - x.amax(dim, keepdim=True))
    return e / e.sum(dim, keepdim=True)


@pytest.mark.parametrize(("rows", "has_entries"), [(4, True), (400, False)])
def test_a_table_is_stored_with_the_entries_of_a_small_case_and_without_those_of_a_large_one(rows, has_entries):
    one = case("softmax", shape=[rows, 20], gradients="none")
    inputs = inputs_of(one)
    x = torch.from_numpy(inputs.x)

    stored = through_the_journal(zeroulp.compare(softmax_with_its_own_exp, "softmax", x, -1, forward_only=True).record)

    program = unpack(stored.programs)[0]
    (table,) = (detail for step in program.steps for detail in step.details if isinstance(detail, Table))
    replayed = interpreter_for(model_of(one.call), [inputs]).run(program, ["out"])["out"][0]
    assert stored.evidence == "proven" and len(stored.programs) < 4000
    assert any("its own exp, read as a table" in theirs for theirs, _ in stored.pseudo_code)
    assert bool(table.entries) == has_entries == np.array_equal(replayed, softmax_with_its_own_exp(x, -1))


def test_a_journal_of_format_2_shows_the_lines_that_it_holds():
    folder = ROOT / "tests/formats/2/run"
    written = [json.loads(line).get("programs", []) for line in (folder / "results.jsonl").read_text().splitlines()]

    shown = [PublicResult.of(result).programs for result in RunFolder(folder).read_journal().values()]

    assert any(written) and shown == [tuple(map(tuple, lines)) for lines in written]


def test_programs_that_cannot_be_read_cost_only_their_pseudo_code():
    result = result_of(sides_of(), case("log_softmax", shape=[9, 21]), "fast")

    damaged = through_the_journal(result._replace(programs=result.programs[:-9]))

    assert result.pseudo_code and (damaged.pseudo_code, damaged.findings[0].key) == ((), result.findings[0].key)
