"""Runs that take the same tokens in other calls, or name their modules in other ways."""

import copy
from collections import OrderedDict
from functools import partial

import pytest
import torch
from torch import nn

import zeroulp
from tests.tracing.models import IDS, Wrapper, causes, compared, decode, exact_models, forward, models, named, train
from tests.tracing.support import logits

OTHERS = torch.tensor([[3, 7, 7, 8, 2, 1, 10, 4, 4, 9], [3, 1, 4, 1, 5, 9, 2, 6, 0, 0], [3, 1, 4, 5, 5, 5, 0, 0, 0, 0]])
CALLS = {
    "prefill": forward,
    "decode": decode,
    "prompt, then decode": partial(decode, sizes=(5, 1, 1, 1)),
    "chunks": partial(decode, sizes=(3, 3, 2)),
    "padded batch": partial(forward, ids=OTHERS),
}
PAIRS = [
    *(("prefill", name) for name in list(CALLS)[1:]),
    *((name, "prefill") for name in list(CALLS)[1:]),
    ("decode", "chunks"),
    ("chunks", "prompt, then decode"),
    ("padded batch", "decode"),
]


@pytest.fixture
def compare(tmp_path):
    return partial(compared, tmp_path, diagnose=False)


@pytest.mark.parametrize(("first", "second"), PAIRS)
def test_the_same_tokens_in_other_calls_agree_and_a_fault_in_one_token_is_found(compare, first, second):
    pair = exact_models()
    found = compare(*pair, CALLS[first], CALLS[second])
    assert found, str(found)

    pair[1].embed.register_forward_hook(lambda module, args, y: y + (args[0] == 2)[..., None])
    found = compare(*pair, CALLS[first], CALLS[second])

    assert named(found) == ["embed"] and not (found.unpaired or found.untold), str(found)


@pytest.mark.parametrize("token", [0, -1], ids=["first", "last"])
def test_a_result_for_one_token_of_a_padded_row_is_never_passed_unseen(compare, token):
    embed = nn.Embedding(11, 4)
    first, second = (Wrapper(embed, lambda y, bias=bias: y[:, [token]] + bias) for bias in (0, 1))

    assert not compare(first, second, forward, CALLS["padded batch"])
    assert bool(compare(first, first, forward, CALLS["padded batch"])) == (token == 0)


def test_a_batch_in_another_order_is_paired_by_its_rows(compare):
    assert compare(*exact_models(), partial(forward, ids=OTHERS), partial(forward, ids=OTHERS.flip(0)))


def test_a_batch_is_paired_with_its_samples_one_by_one(compare):
    def one_by_one(model):
        return [forward(model, row[None]) for row in OTHERS]

    assert compare(*exact_models(), partial(forward, ids=OTHERS), one_by_one)
    assert compare(*exact_models(), one_by_one, partial(forward, ids=OTHERS))


SHORT_OF = {
    "a token less": (forward, partial(decode, sizes=(1,) * 7)),
    "a token more": (partial(decode, sizes=(1,) * 7), forward),
    "a token more, decoded": (partial(forward, ids=IDS[:, :7]), decode),
    "a shorter prompt": (forward, partial(forward, ids=IDS[:, :7])),
    "other tokens": (forward, partial(forward, ids=IDS[:, 1:6])),
    "a second call": (forward, lambda model: [forward(model), forward(model)]),
    "no second call": (lambda model: [forward(model), forward(model)], forward),
    "no call": (forward, lambda model: None),
    "no call in either": (lambda model: None, lambda model: None),
    "no backward pass": (train, lambda model: model(IDS)),
}


@pytest.mark.parametrize("name", SHORT_OF)
def test_what_one_run_lacks_is_listed_and_is_no_pass_and_no_source(compare, name):
    found = compare(*exact_models(), *SHORT_OF[name])

    assert found.unpaired and not found.sources and not found, str(found)


def test_a_run_that_began_before_its_trace_is_told_where(tmp_path):
    first, second = exact_models()
    with zeroulp.trace(first, tmp_path / "first"):
        forward(first)

    def from_the_fourth_token(**options):
        caches = [{}, {}]
        second(IDS[:, :3], caches)
        with (
            torch.no_grad(),
            zeroulp.trace(second, tmp_path / "second", against=tmp_path / "first", **options) as found,
        ):
            second(IDS[:, 3:4], caches)
            second(IDS[:, 4:5], caches)
        return found

    assert "pass offset=" in str(from_the_fourth_token())
    second.blocks[1].mlp[3].register_forward_hook(lambda module, args, y: y * 2)
    assert named(from_the_fourth_token(offset=3)) == ["blocks.1.mlp.3"]


def test_an_encoder_that_takes_its_tokens_first_is_lined_up_by_its_mask(compare):
    first = nn.TransformerEncoderLayer(16, 2, 24, dropout=0.0).double()
    second, x = copy.deepcopy(first), logits(6, 3, 16).double()
    second.linear2.register_forward_hook(lambda module, args, y: y + 1)
    padding = torch.arange(6) >= torch.tensor([[6], [4], [5]])

    found = compare(first, second, lambda m: m(x[:4, 1:2]), lambda m: m(x, src_key_padding_mask=padding))

    assert [source.module for source in found.sources if source.gap.relative > 1e-12] == ["linear2"]
    assert not found.unpaired and "2 other samples" in str(found)


def test_a_mask_that_only_one_run_has_is_an_unequal_input(compare):
    layer, x = nn.TransformerEncoderLayer(16, 2, 24, dropout=0.0), logits(6, 3, 16)
    padding = torch.arange(6) >= torch.tensor([[6], [4], [5]])

    found = compare(layer, layer, lambda m: m(x), lambda m: m(x, src_key_padding_mask=padding))

    assert causes(found) == {"": "input"}


@pytest.mark.parametrize("sides", [(0,), (1,), (0, 1)])
def test_wrappers_that_prefix_names_are_seen_through(compare, sides):
    pair = list(models())
    pair[1].blocks[1].mlp[0].bias.data += 1
    for side in sides:
        pair[side].blocks[0] = Wrapper(pair[side].blocks[0])
        pair[side] = nn.Sequential(Wrapper(pair[side])) if side else nn.DataParallel(pair[side], [])

    found = compare(*pair, train)

    assert named(found) == ["0.inner." * (1 in sides) + "blocks.1.mlp.0"] and not found.unpaired, str(found)


def test_a_wrapper_that_computes_something_is_no_pass(compare):
    first, second = models()

    found = compare(first, Wrapper(second, lambda y: y["logits"] / 0.7))

    assert [remark.module for remark in found.unpaired] == [""] and not found.sources


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("compile_", ["wrapper", "method", "script"])
def test_a_compiled_module_is_one_step(compare, compile_):
    first, second = models()
    mlp = second.blocks[1].mlp
    if compile_ == "method":
        mlp.compile(backend="eager")
    else:
        second.blocks[1].mlp = torch.jit.script(mlp) if compile_ == "script" else torch.compile(mlp, backend="eager")
    assert compare(first, second, train) and compare(second, first, train)

    first.blocks[1].mlp[1] = nn.LeakyReLU()
    found = compare(first, second)

    assert named(found) == ["blocks.1.mlp"] and not found.unpaired


def test_another_implementation_needs_a_map_of_names(compare):
    first = nn.Sequential(OrderedDict(up=nn.Linear(8, 8), act=nn.GELU(), down=nn.Linear(8, 8)))
    second = nn.Sequential(OrderedDict(fc1=first.up, act=nn.GELU(), fc2=first.down))
    names, run = {"fc1": "up", "fc2": "down"}, lambda model: model(logits(3, 8))

    assert {remark.module for remark in compare(first, second, run).unpaired} == {*names, *names.values()}
    assert compare(first, second, run, names=names) and compare(first, second, run, names=names.get)
    second.fc2 = nn.Linear(8, 8)
    assert causes(compare(first, second, run, names=names)) == {"fc2": "weight"}
    with pytest.raises(zeroulp.UsageError, match='names has "up", which this model lacks'):
        compare(first, second, run, names={"up": "fc1"})
