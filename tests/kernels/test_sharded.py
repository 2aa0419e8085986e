from dataclasses import replace

import numpy as np
import psutil
import pytest

from harness.cases.collect import collect
from harness.cases.inputs import inputs_of
from harness.compare import compare
from harness.distributed.job import RankJob
from harness.distributed.processes import run_processes
from harness.distributed.threads import run_ranks
from harness.errors import InvalidCall, RankError
from harness.kernels import NUMERICS, c_softmax_with_cross_entropy_grad
from harness.kernels.torch_cuda import TorchCuda
from harness.ops import Slices
from harness.ops.dtypes import FLOATS
from harness.ops.slices import shard_widths
from tests.support import REFERENCE, ROOT, case, cases, kernels, needs_avx2

API = "c_softmax_with_cross_entropy"
SWEEP = [c for c in collect([ROOT / "configs/vocabulary_parallel.yaml"]).cases if c.variation.ranks == "threads"]


def jobs_of(one_case, widths, numerics="torch-cpu", ring_id=0):
    inputs, options = inputs_of(one_case), {"label_smoothing": one_case.call.smoothing}
    shards = np.split(inputs.x, np.cumsum(widths)[:-1], axis=-1)
    return [RankJob(shard.copy(), inputs.label, inputs.upstream, options, numerics, ring_id) for shard in shards]


def in_threads(jobs):
    return run_ranks(len(jobs), lambda group: jobs[group.rank].run(group))


def joined(ranks):
    assert all(compare({"loss": rank["loss"]}, {"loss": ranks[0]["loss"]}).identical_but_for_nans for rank in ranks)
    return {name: np.concatenate([rank[name] for rank in ranks], -1) for name in ("softmax", "grad")} | {
        "loss": ranks[0]["loss"]
    }


@needs_avx2
@pytest.mark.parametrize("nranks", [1, 2, 3, 4, 8])
def test_any_number_of_ranks_gives_the_unsharded_references_bits(device, nranks):
    chosen = [each for each in SWEEP if each.call.nranks == nranks]

    assert max(each.call.slices.classes for each in chosen) == 151_936
    for each in chosen:
        inputs = inputs_of(each)
        outcome = compare(kernels("torch-cpu", device).run(each.call, inputs), REFERENCE.run(each.call, inputs))
        assert outcome.identical_but_for_nans, f"{each.config}: {outcome}"


@pytest.mark.parametrize("classes", [11, 133, 1500, 2051, 9300, 12_288, 50_257])
def test_torch_cuda_gives_its_unsharded_bits_too(device, classes):
    backend = kernels("torch-cuda", device)
    for each in cases(API, shape=[[3, classes]], nranks=[3, 8], dtype=list(FLOATS), label_smoothing=[0.0, 0.1]):
        inputs, keys = inputs_of(each), {"shape": [3, classes], "dtype": each.call.dtype}
        loss = case(label="hard_keepdim", reduction="none", label_smoothing=each.call.smoothing, **keys).call
        softmax = backend.run(case("softmax", **keys).call, inputs.changed(label=None, upstream=inputs.x))["out"]

        outcome = compare(backend.run(each.call, inputs), backend.run(loss, inputs) | {"softmax": softmax})

        assert outcome.status == "strict_pass", f"{each.config}: {outcome}"


def test_the_inputs_reach_the_edges_an_ignored_label_and_a_masked_shard():
    inputs = inputs_of(case(API, shape=[20, 11], nranks=3, values="masked_shard"))

    assert shard_widths(11, 3) == [4, 4, 3]
    assert {3, 4, 7, 8, -100} <= set(inputs.label.ravel())
    assert sum((shard == -np.inf).all() for shard in np.split(inputs.x, [4, 8], axis=1)) == 1


@pytest.mark.parametrize("numerics", ["torch-cpu", "torch-cuda"])
@pytest.mark.parametrize("widths", [[1, 299], [297, 1, 2], [7, 9, 100, 1, 183]], ids=str)
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_uneven_shards_change_no_bit(numerics, widths, dtype):
    one_case = case(API, shape=[9, 300], dtype=dtype, label_smoothing=0.1)

    sharded, whole = (joined(in_threads(jobs_of(one_case, w, numerics))) for w in (widths, [300]))

    assert compare(sharded, whole).identical_but_for_nans


def test_fast_does_depend_on_the_number_of_ranks():
    one_case = case(API, shape=[40, 300], nranks=4)
    outputs = [
        kernels("fast").run(call, inputs_of(one_case)) for call in (one_case.call, one_case.call.rebind(nranks=1))
    ]

    assert compare(*outputs).status == "mismatch"


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_the_backward_operation_needs_only_softmax_label_and_gradient(smoothing):
    widths = [5, 2, 4]
    jobs = jobs_of(case(API, shape=[20, 11], label_smoothing=smoothing), widths, "fast")
    for rank, (job, outputs) in enumerate(zip(jobs, in_threads(jobs), strict=True)):
        place = {"rank": rank, "nranks": 3, "label_smoothing": smoothing, "shard_widths": widths}

        gradient = c_softmax_with_cross_entropy_grad(outputs["softmax"], job.label, job.loss_grad, **place)

        assert np.array_equal(gradient, outputs["grad"])


def bytes_per_row(numerics, classes, dtype="float32", smoothing=0.0):
    """What the busiest of four ranks sends for one more row."""

    def sent(rows):
        one_case = case(API, shape=[rows, classes], dtype=dtype, label_smoothing=smoothing)
        jobs = jobs_of(one_case, shard_widths(classes, 4), numerics)
        return max(run_ranks(4, lambda group: (jobs[group.rank].run(group), group.bytes_sent)[1]))

    return (sent(32) - sent(16)) // 16


@pytest.mark.parametrize("numerics", NUMERICS)
def test_traffic_is_as_documented_and_does_not_grow_with_the_vocabulary(numerics):
    columns = [("float32", 0.0), ("float32", 0.1), ("bfloat16", 0.0), ("float64", 0.0)]
    smaller, larger = ([bytes_per_row(numerics, classes, *c) for c in columns] for classes in (32_000, 100_000))

    assert smaller == larger
    assert f"| `{numerics}` | {' | '.join(f'{size:,}' for size in larger)} |" in (ROOT / "docs/ranks.md").read_text()


def test_the_documented_exception_is_torch_cudas_smoothing_of_few_long_rows():
    def relayed(rows, classes):
        return 4 * TorchCuda().sum_progress_size(Slices(rows, classes, 1), "float32")

    usual = relayed(16, 32_000)

    assert relayed(529, 151_936) == relayed(1, 130_000) == usual
    assert f"up to {relayed(1, 151_936) - usual:,} bytes" in (ROOT / "docs/ranks.md").read_text()


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (lambda job: {"logits": job.logits[:3], "label": job.label[:3]}, RankError, "the shape before the last axis"),
        (lambda job: {"logits": job.logits.astype(np.float64)}, RankError, "the dtype"),
        (lambda job: {"label": job.label * 0}, RankError, "the labels"),
        (lambda job: {"numerics": "fast"}, RankError, "numerics"),
        (lambda job: {"label": job.label[:3]}, InvalidCall, "label has the shape"),
    ],
)
def test_ranks_that_disagree_get_an_error_and_not_a_hang(change, error, message):
    first, second = jobs_of(case(API, shape=[6, 10]), [5, 5])

    with pytest.raises(error, match=message):
        in_threads([first, replace(second, **change(second))])


def rank_processes():
    return [child for child in psutil.Process().children() if "harness.distributed.rank_main" in child.cmdline()]


@pytest.mark.slow
def test_two_gloo_processes_give_the_one_process_bits():
    one_case = case(API, shape=[20, 1001], nranks=2, dtype="bfloat16", label_smoothing=0.1)
    threads, inputs = kernels("torch-cpu"), inputs_of(one_case)

    outputs = replace(threads, processes=True).run(one_case.call, inputs)

    assert compare(outputs, threads.run(one_case.call, inputs)).identical_but_for_nans


@pytest.mark.slow
def test_two_data_parallel_groups_of_two_each_give_their_one_process_bits():
    first = jobs_of(case(API, shape=[9, 133], label_smoothing=0.1), [70, 63], "torch-cpu", ring_id=0)
    second = jobs_of(case(API, shape=[5, 133], seed=1), [1, 132], "fast", ring_id=1)

    ranks = run_processes([first[0], second[0], first[1], second[1]])

    assert compare(joined(ranks[::2]), joined(in_threads(first))).identical_but_for_nans
    assert compare(joined(ranks[1::2]), joined(in_threads(second))).identical_but_for_nans


class Dying(RankJob):
    def run(self, group):
        psutil.Process().kill()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda job: Dying(**vars(job)), "rank 1 died with status -9"),
        (lambda job: replace(job, logits=job.logits[:3], label=job.label[:3]), "disagrees .* on the shape"),
    ],
    ids=["dies", "disagrees"],
)
@pytest.mark.slow
def test_a_process_that_fails_ends_the_case_and_leaves_none_behind(change, message):
    first, second = jobs_of(case(API, shape=[6, 10]), [5, 5])

    with pytest.raises(RankError, match=message):
        run_processes([first, change(second)])

    assert rank_processes() == []


def test_processes_are_stopped_at_the_time_out():
    with pytest.raises(RankError, match=r"did not finish within 0\.05 s"):
        run_processes(jobs_of(case(API, shape=[6, 10]), [5, 5]), timeout=0.05)

    assert rank_processes() == []
