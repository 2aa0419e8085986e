"""Faults are planted in one of two equal models. Each must be found where it is, and nothing else may be."""

import copy
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint

from tests.tracing.models import (
    IDS,
    WideNorm,
    Wrapper,
    WrongGradient,
    causes,
    compared,
    decode,
    forward,
    models,
    named,
    train,
)
from tests.tracing.support import bits, logits

NORMS, ATTENTIONS = (["blocks.0." + name, "blocks.1." + name] for name in ("norm", "attention"))


@pytest.fixture
def compare(tmp_path):
    return partial(compared, tmp_path, diagnose=False)


def set_all(model, names, **attributes):
    for name in names:
        for key, value in attributes.items():
            setattr(model.get_submodule(name), key, value)


def checkpointed(model, reentrant):
    model.run_block = partial(checkpoint, use_reentrant=reentrant)
    return model


@pytest.mark.parametrize("run", [forward, train, decode])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_the_same_run_twice_agrees(compare, run, dtype):
    found = compare(*(model.train() for model in models(dtype)), run)

    assert found and not (found.sources or found.unpaired or found.untold), str(found)


def test_every_source_is_found_in_one_run_and_in_order(compare):
    first, second = models()
    set_all(second, NORMS, __class__=WideNorm)
    set_all(second, ATTENTIONS[1:], fused=True)
    second.blocks[0].mlp[3].bias.data[0] += 1

    found = compare(first, second)

    assert named(found) == ["blocks.0.norm", "blocks.0.mlp.3", "blocks.1.norm", "blocks.1.attention"]
    assert [source.calls for source in found.sources] == [2, 1, 2, 1] and not found and not found.untold


def test_the_run_goes_on_from_the_first_runs_values_and_leaves_the_model_alone(tmp_path):
    first, second = models()
    set_all(second, NORMS, __class__=WideNorm)
    before, results = bits([forward(second)["logits"], *second.state_dict().values()]), []

    compared(tmp_path, first, second, lambda model: results.append(forward(model)["logits"]))

    assert bits(results[1]) == bits(results[0]) != before[0]
    assert bits([forward(second)["logits"], *second.state_dict().values()]) == before


@pytest.mark.parametrize("run", [forward, decode])
@pytest.mark.parametrize("fault", [{"wide_rope": True}, {"base": 10}], ids=["rounding", "base"])
def test_rope_is_not_taken_for_attention(compare, fault, run):
    first, second = models()
    set_all(second, ATTENTIONS, **fault)

    found = compare(first, second, run)

    assert named(found) == ATTENTIONS
    assert {(s.findings[0].stage, s.operation) for s in found.sources} == {("Before attention", "")}
    assert "rotated" in found.sources[0].findings[0].sentence


def test_rope_and_attention_are_two_sources_in_one_module(compare):
    first, second = models()
    set_all(second, ATTENTIONS[:1], wide_rope=True, fused=True)

    rope, attention = compare(first, second).sources

    assert (rope.findings[0].stage, attention.findings[0].stage) == ("Before attention", "Attention")
    assert "calls scaled_dot_product_attention; the reference calls matmul, softmax" in attention.findings[0].sentence


def test_a_parents_own_code_is_not_blamed_on_its_children(compare):
    first, second = models()
    block = second.blocks[1]
    block.forward = lambda x, cache: (h := x + 0.5 * block.attention(block.norm(x))) + block.mlp(block.norm(h))

    (source,) = compare(first, second).sources

    assert (source.module, source.place) == ("blocks.1", "the x that it gives norm")


@pytest.mark.parametrize("run", [forward, train])
def test_one_bit_of_a_weight_is_named_though_no_output_may_show_it(compare, run):
    first, second = models()
    second.blocks[1].mlp[0].weight.data.view(torch.int16)[0, 0] ^= 1

    (source,) = compare(first, second, run).sources

    assert (source.module, source.cause, source.evidence) == ("blocks.1.mlp.0", "weight", "proven")


def test_a_tied_weight_is_named_in_both_of_its_modules(compare):
    first, second = models()
    second.embed.weight.data[3] += 1

    assert causes(compare(first, second, train)) == {"embed": "weight", "head": "weight"}


def test_a_weight_that_the_parent_reads_is_no_fault_of_the_parent(compare):
    class Tied(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed = nn.Embedding(11, 8)

        def forward(self, ids):
            return self.embed(ids) @ self.embed.weight.T

    second = copy.deepcopy(first := Tied())
    second.embed.weight.data[0] += 1

    assert causes(compare(first, second)) == {"embed": "weight"}


def test_a_buffer_counts_where_it_changes_a_result(compare):
    second, x = copy.deepcopy(first := nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4))), logits(6, 4)
    second[1].running_mean += 1

    assert compare(first, second, lambda model: model(x))  # training reads no running mean
    assert causes(compare(first.eval(), second.eval(), lambda model: model(x))) == {"1": "buffer"}


def test_a_buffer_that_is_updated_differently_is_no_pass(compare):
    second = copy.deepcopy(first := nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4)))
    second[1].momentum = 0.5

    assert causes(compare(first, second, lambda model: model(logits(6, 4)))) == {"1": "buffer"}


def test_other_inputs_are_named_once_and_left_as_they_were(compare):
    other = IDS.flip(1)

    found = compare(*models(), forward, lambda model: forward(model, other))

    assert causes(found) == {"": "input"} and torch.equal(other, IDS.flip(1))


def test_another_loss_is_another_input_of_the_backward_pass(compare):
    found = compare(*models(), train, lambda model: model(IDS)["logits"].sum().backward())

    assert named(found) == [" backward"] and found.sources[0].cause == "input"


@pytest.mark.parametrize("reentrant", [None, True, False])
def test_another_seed_is_named_once(compare, reentrant):
    first, second = (m.train() if reentrant is None else checkpointed(m.train(), reentrant) for m in models())

    found = compare(first, second, train, seeds=(0, 1))

    assert causes(found) == {"blocks.0.mlp.2": "random_state"} and not found.untold


def test_dropout_that_is_on_in_one_run_is_named_by_its_attribute(compare):
    first, second = models()

    found = compare(first, second.train())

    assert named(found) == ["blocks.0.mlp.2", "blocks.1.mlp.2"] and "training=True" in str(found)


def test_a_module_that_spoils_its_input_is_blamed_and_not_the_next_user(compare):
    first, second = models()
    norm = second.blocks[1].norm
    norm.register_forward_hook(lambda module, args, y: args[0].mul_(2) is None or None)

    assert causes(compare(first, second)) == {"blocks.1.norm": "side_effect"}


def test_a_harmless_change_in_place_is_no_source(compare):
    first, second = models()
    set_all(second, ["blocks.0.mlp.1"], inplace=False)

    assert compare(first, second, train)


def scale_by_a_hook(module, args, y):
    y.register_hook(lambda gradient: gradient * 1.25)


def scale_the_inputs_by_a_hook(module, args):
    args[0].register_hook(lambda gradient: gradient * 1.25)


BACKWARD_FAULTS = {
    "after": lambda m: m.register_forward_hook(lambda module, args, y: WrongGradient.apply(y)),
    "before": lambda m: m.register_forward_pre_hook(lambda module, args: (WrongGradient.apply(args[0]), *args[1:])),
    "tensor hook": lambda m: m.register_forward_hook(scale_by_a_hook),
    "module hook": lambda m: m.register_full_backward_hook(lambda module, into, out: (into[0] * 2, *into[1:])),
    "detached": lambda m: m.register_forward_pre_hook(lambda module, args: (args[0].detach(), *args[1:])),
}


@pytest.mark.parametrize("module", ["blocks.1.norm", "blocks.0.attention", "blocks.1.mlp.2", "blocks.1.mlp.3"])
@pytest.mark.parametrize("fault", BACKWARD_FAULTS)
def test_a_wrong_backward_pass_is_named(compare, fault, module):
    first, second = models()
    BACKWARD_FAULTS[fault](second.get_submodule(module))

    assert named(compare(first, second, train)) == [f"{module} backward"]


def test_two_wrong_backward_passes_come_in_the_order_of_the_backward_pass(compare):
    first, second = models(torch.float32)
    second.blocks[0].norm = Wrapper(second.blocks[0].norm, WrongGradient.apply)
    BACKWARD_FAULTS["before"](second.blocks[1].mlp[0])

    found = compare(first, second, train)

    assert named(found) == ["blocks.1.mlp.0 backward", "blocks.0.norm backward"] and not found.unpaired
    assert "1.25 times" in str(found)


def test_a_wrong_gradient_of_a_weight_alone_is_named(compare):
    first, second = models()
    second.blocks[0].attention.out.weight.register_hook(lambda gradient: gradient * 2)

    assert named(compare(first, second, train)) == ["blocks.0.attention.out backward"]


@pytest.mark.parametrize("reentrant", [True, False])
def test_checkpointing_adds_no_source_and_hides_none(compare, reentrant):
    first, second = (model.train() for model in models())
    assert compare(first, checkpointed(second, reentrant), train)

    set_all(second, NORMS[:1], __class__=WideNorm)
    BACKWARD_FAULTS["after"](second.blocks[1].mlp[3])

    assert named(compare(first, second, train)) == [
        "blocks.0.norm",
        "blocks.1.mlp.3 backward",
        "blocks.0.norm backward",
    ]


def test_weights_that_a_wrong_gradient_updated_are_no_new_sources(compare):
    def two_steps(model):
        for _ in range(2):
            train(model)
            for parameter in model.parameters():
                parameter.data -= parameter.grad

    first, second = models()
    assert compare(copy.deepcopy(first), copy.deepcopy(second), two_steps)
    BACKWARD_FAULTS["after"](second.blocks[1].mlp[3])

    assert named(compare(first, second, two_steps)) == ["blocks.1.mlp.3 backward"]


def test_a_result_that_is_a_view_of_a_weight_is_replaced_without_harm(compare):
    class Positions(nn.Module):
        def __init__(self, start):
            super().__init__()
            self.table, self.start = nn.Parameter(logits(9, 4)), start

        def forward(self, ids):
            return self.table[self.start : self.start + 8]

    second = Positions(1)

    assert named(compare(Positions(0), second)) == [""] and torch.equal(second.table, logits(9, 4))


class Box:
    def __init__(self, y):
        self.y = y


@pytest.mark.parametrize("pack", [Box, torch.Tensor.tolist, lambda y: y.detach().numpy()], ids=["box", "list", "numpy"])
def test_a_result_that_is_no_tensor_is_compared(compare, pack):
    linear = nn.Linear(8, 2)
    first, second = Wrapper(linear, pack), Wrapper(linear, lambda y: pack(y + 1))
    assert compare(first, first, lambda model: model(logits(3, 8)))

    assert named(compare(first, second, lambda model: model(logits(3, 8)))) == [""]


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
@pytest.mark.parametrize("training", [True, False])
def test_pytorchs_encoder_on_its_fused_and_its_plain_path(compare, training):
    first = nn.TransformerEncoder(nn.TransformerEncoderLayer(16, 2, 24, batch_first=True), 2).train(training)
    second, padding = copy.deepcopy(first), torch.arange(5) >= torch.tensor([[5], [3]])

    def run(model):
        with torch.set_grad_enabled(training):
            y = model(logits(2, 5, 16), src_key_padding_mask=padding)
        return training and F.mse_loss(y, logits(2, 5, 16)).backward()

    assert compare(first, second, run)
    second.layers[0].self_attn.out_proj.weight.data[0, 0] += 1
    second.layers[1].norm2.eps = 0.05

    found = compare(first, second, run)

    norm = ["layers.1.norm2", "layers.1.norm2 backward"] if training else ["layers.1"]
    assert named(found) == ["layers.0.self_attn.out_proj", *norm]


def test_past_the_disk_limit_a_first_source_is_found_and_the_rest_is_not_guessed(compare, capsys):
    first, second = models()
    assert compare(first, second, max_bytes=1000)
    set_all(second, NORMS, __class__=WideNorm)

    found = compare(first, second, max_bytes=1000)

    assert named(found) == ["blocks.0.norm"] and found.untold and "disk limit" in str(found)
    assert "kept only digests" in capsys.readouterr().err
