"""Several processes that write to one folder."""

import multiprocessing

import pytest
import torch
from torch.utils.data import DataLoader

import zeroulp
from tests.tracing.support import cases_in, logits

LIMIT = 140_000  # three calls of 40,000 bytes
pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:.*multi-threaded")


def size_of(folder):
    return sum(file.stat().st_size for file in folder.iterdir())


def one_call(number, requires_grad=False):
    return (logits(10, 1000) + number).requires_grad_(requires_grad).softmax(1)


def loader(collate, **options):
    return DataLoader(range(8), num_workers=2, collate_fn=collate, multiprocessing_context="fork", **options)


def capture_alone(folder, first, started):
    with zeroulp.capture(folder, max_bytes=LIMIT):
        started.wait(60)
        for number in range(first, first + 4):
            one_call(number)


def test_the_limit_holds_across_dataloader_workers(tmp_path):
    with zeroulp.capture(tmp_path, max_bytes=LIMIT):
        list(loader(lambda batch: one_call(batch[0]).shape))
        one_call(100)

    assert size_of(tmp_path) <= LIMIT and len(cases_in(tmp_path)) == 3


@pytest.mark.parametrize("method", ["fork", pytest.param("spawn", marks=pytest.mark.slow)])
def test_the_limit_holds_across_processes_with_their_own_captures(tmp_path, method):
    context = multiprocessing.get_context(method)
    started = context.Barrier(2)
    processes = [context.Process(target=capture_alone, args=(tmp_path, first, started)) for first in (0, 10)]

    for process in processes:
        process.start()
    for process in processes:
        process.join(120)

    assert [process.exitcode for process in processes] == [0, 0]
    assert size_of(tmp_path) <= LIMIT and len(cases_in(tmp_path)) == 3


def test_workers_save_a_call_once_and_leave_their_parents_alone(tmp_path):
    with zeroulp.capture(tmp_path):
        waiting = one_call(100, requires_grad=True)
        kept = []
        list(loader(lambda batch: kept.append(one_call(0, requires_grad=True))))  # it waits until the worker ends
        waiting.backward(torch.ones(10, 1000))

    assert len(cases_in(tmp_path)) == 2


def test_workers_that_outlive_a_capture_save_no_more(tmp_path):
    batches = loader(lambda batch: one_call(torch.rand(1).item()).shape, persistent_workers=True)

    with zeroulp.capture(tmp_path):
        list(batches)
    list(batches)

    assert len(cases_in(tmp_path)) == 8


def test_a_remark_on_what_was_left_out_keeps_to_the_limit_too(tmp_path):
    for _ in range(2):
        with zeroulp.capture(tmp_path, max_bytes=50):
            one_call(0)

    assert size_of(tmp_path) <= 50
