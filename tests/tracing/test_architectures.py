"""Models of transformers, built from configs with random weights."""

import copy
from functools import partial

import pytest
import torch

from tests.tracing.models import WrongGradient, compared, named

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::FutureWarning")]
IDS = torch.tensor([[5, 17, 3, 42, 8, 8, 23, 11, 30, 4]])
SIZES = {"vocab_size": 50, "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "eos_token_id": 2}
GROUPED = {"intermediate_size": 48, "num_key_value_heads": 2, "head_dim": 8}
KINDS = {
    "gpt2": ({"bos_token_id": 1}, "transformer.h.{}.attn", "transformer.h.1.mlp.c_fc"),
    "qwen3": (GROUPED, "model.layers.{}.self_attn", "model.layers.1.self_attn.k_norm"),
    "gpt_neox": ({"intermediate_size": 48}, "gpt_neox.layers.{}.attention", "gpt_neox.layers.0.mlp"),
}


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


def build(kind, attention="sdpa"):
    transformers = pytest.importorskip("transformers")
    config = transformers.AutoConfig.for_model(kind, **SIZES, **KINDS[kind][0])
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        return transformers.AutoModelForCausalLM.from_config(config, attn_implementation=attention).bfloat16().eval()


@torch.no_grad()
def prefill(model):
    model(IDS)


@torch.no_grad()
def decode(model):
    cache = None
    for part in IDS.split((4, 1, 1, 1, 1, 1, 1), 1):
        cache = model(part, past_key_values=cache).past_key_values


@torch.no_grad()
def in_a_left_padded_batch(model):
    ids = torch.stack([torch.arange(3, 16), torch.cat([torch.zeros(3, dtype=torch.int64), IDS[0]])])
    model(ids, attention_mask=ids.ne(0).long(), position_ids=(ids.ne(0).cumsum(1) - 1).clamp(min=0))


def test_eager_against_fused_attention_has_only_the_attention_as_its_source(tmp_path, kind):
    found = compared(tmp_path, build(kind, "eager"), build(kind), prefill)

    assert named(found) == [KINDS[kind][1].format(layer) for layer in (0, 1)] and not found.unpaired
    assert {source.operation for source in found.sources} == {"scaled_dot_product_attention"}


@pytest.mark.parametrize(
    "runs", [(prefill, decode), (decode, in_a_left_padded_batch), (in_a_left_padded_batch, prefill)]
)
def test_a_fault_is_found_between_calls_of_other_shapes(tmp_path, kind, runs):
    first, second, faulty = build(kind, "eager"), build(kind, "eager"), KINDS[kind][2]
    second.get_submodule(faulty).register_forward_hook(lambda module, args, y: y * 1.5)

    found = compared(tmp_path, first, second, *runs)

    assert [source.module for source in found.sources if source.cause != "batch_dependence"] == [faulty]
    assert not (found.unpaired or found.untold)


@pytest.mark.parametrize("reentrant", [True, False])
def test_a_wrong_backward_pass_is_found_under_checkpointing_and_dropout(tmp_path, kind, reentrant):
    first, faulty = build(kind).train(), KINDS[kind][2]
    second = copy.deepcopy(first)
    second.gradient_checkpointing_enable({"use_reentrant": reentrant})
    compare = partial(compared, tmp_path, first, second, lambda m: m(IDS, labels=IDS, use_cache=False).loss.backward())
    assert compare()

    second.get_submodule(faulty).register_forward_hook(lambda module, args, y: WrongGradient.apply(y))

    assert named(compare()) == [f"{faulty} backward"]


def test_a_cache_that_was_filled_before_the_trace_gives_its_place_and_is_an_input(tmp_path):
    model = build("gpt2", "eager")

    def after(prompt):
        with torch.no_grad():
            cache = model(prompt).past_key_values
        return torch.no_grad()(lambda model: model(IDS[:, 5:6], past_key_values=cache))

    assert not compared(tmp_path, model, model, prefill, after(IDS[:, :5])).sources  # the token is also the fifth
    (source,) = compared(tmp_path, model, model, after(IDS[:, :5]), after(IDS[:, 1:6])).sources
    assert (source.module, source.cause) == ("", "input")
