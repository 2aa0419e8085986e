"""Each program runs alone, captured and traced. It returns all that it can observe, which must agree bit for bit."""

import copy
import random
import warnings
from contextlib import ExitStack
from functools import partial
from itertools import count

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.overrides import TorchFunctionMode
from torch.testing._internal.two_tensor import TwoTensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import CheckpointPolicy, checkpoint, create_selective_checkpoint_contexts
from torch.utils.flop_counter import FlopCounterMode

import zeroulp
from harness.tracing.models.files import StoredTrace
from tests.tracing.support import bits, cases_in, logits

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
TARGET = torch.tensor([0, 1, 2, 3])


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.norm = nn.Linear(6, 6), nn.LayerNorm(6)
        traced(self)

    def forward(self, x):
        hidden = self.linear(x).t().softmax(0).t()  # not packed, so that a packed copy of it is a clone
        return self.norm((hidden * 3).clone() * x.clone()).log_softmax(1)


def step(wrap=lambda net: net):
    net, x = Net(), logits(4, 6).requires_grad_()
    loss = F.cross_entropy(wrap(net)(x), TARGET)
    loss.backward()
    return [loss, x.grad, *(parameter.grad for parameter in net.parameters())]


class Program(nn.Module):
    """Runs a program as a module's own code, which a trace watches most closely."""

    def __init__(self, program):
        super().__init__()
        self.program, self.child = program, nn.Identity()

    def forward(self):
        return self.program()


_traces = []  # while a program is traced: what starts the trace of each model that it builds


def traced(model):
    for start in _traces:
        start(model)
    return model


def with_traces(folder, program):
    with ExitStack() as stack:
        folders = (folder / f"trace {number}" for number in count())
        _traces.append(lambda model: stack.enter_context(zeroulp.trace(model, next(folders))))
        stack.callback(_traces.clear)
        result = traced(Program(program))()
    assert not [fault for each in folder.glob("trace *") for fault in StoredTrace.read(each).ending.faults]
    return result


def compare(folder, program):
    """Gives the cases that were captured."""

    def run(program):
        torch.manual_seed(0), random.seed(0), np.random.seed(0)
        return bits([program(), torch.get_rng_state(), random.random(), np.random.rand()])

    with torch.random.fork_rng([]):
        alone = run(program)
        with zeroulp.capture(folder / "capture"):
            assert run(program) == alone
        assert run(partial(with_traces, folder, program)) == alone
    return cases_in(folder / "capture")


class Operators(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.log.append(str(function))
        return function(*args, **(kwargs or {}))


class Functions(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        self.log.append(function.__name__)
        return function(*args, **(kwargs or {}))


def selective(saves):
    asked = []

    def policy(context, operator, *args, **kwargs):
        asked.append(str(operator))
        return CheckpointPolicy.MUST_SAVE if saves(operator) else CheckpointPolicy.PREFER_RECOMPUTE

    contexts = partial(create_selective_checkpoint_contexts, policy)
    return step(lambda net: partial(checkpoint, net, use_reentrant=False, context_fn=contexts)), asked


def logged(kind):
    mode = kind()
    mode.log = []
    with mode:
        return step(), mode.log


def counted_flops():
    with FlopCounterMode(display=False) as counter:
        return step(), counter.get_total_flops()


def profiled():
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        results = step()
    return results, [event.name for event in profile.events()]


def with_saved_tensor_hooks():
    packed = []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: packed.append(x.detach()) or x.detach(), lambda x: x):
        return step(), packed


def jit_traced():
    traced = torch.jit.trace(lambda x: F.layer_norm(x, x.shape[1:]).softmax(x.dim() - 1).sum(0), logits(4, 6))
    return traced(logits(3, 7)), traced.code


def fx_traced():
    symbolic, net = torch.fx.symbolic_trace(Net()), Net().requires_grad_(False)
    return symbolic.code, symbolic(logits(4, 6)), make_fx(net)(logits(4, 6)).code


def exported(strict):
    program = torch.export.export(Net(), (logits(4, 6),), strict=strict)
    return program.graph_module.code, program.module()(logits(4, 6))


def compiled(backend, fullgraph=True):
    graphs = []

    def logging(graph, inputs):
        graphs.append([str(node.target) for node in graph.graph.nodes])
        return torch._dynamo.lookup_backend(backend)(graph, inputs)

    @partial(torch.compiler.disable, recursive=False)
    def left_eager(x):
        return x.softmax(1)

    def wrap(net):
        function = net if fullgraph else lambda x: net(left_eager(x))
        return torch.compile(function, backend=logging, fullgraph=fullgraph)

    torch.compiler.reset()
    return step(wrap), graphs


def with_compiled_autograd():
    torch.compiler.reset()
    x = logits(4, 6).requires_grad_()
    loss = x.softmax(1).square().sum()
    with torch._dynamo.compiled_autograd._enable(torch.compile(backend="eager", fullgraph=True)):
        loss.backward()
    return x.grad


def with_higher_order_operator():
    x = logits(4, 6)
    return torch.cond(x.sum() > 0, lambda x: x.softmax(0), lambda x: x.softmax(1), (x,))


def transformed():
    def loss(x):
        return F.layer_norm(x, x.shape[-1:]).softmax(-1).square().sum()

    x, func = logits(2, 3), torch.func
    with torch.autograd.forward_ad.dual_level():
        dual = torch.autograd.forward_ad.unpack_dual(loss(torch.autograd.forward_ad.make_dual(x, x + 1)))
    per_sample, functional = func.vmap(func.grad(loss))(x), func.functionalize(loss)(x)
    return (
        per_sample,
        functional,
        func.hessian(loss)(x),
        torch.autograd.functional.hessian(loss, x, vectorize=True),
        dual,
    )


def on_placeholders():
    with FakeTensorMode():
        fake = Net()(torch.ones(4, 6)).shape
    with torch.device("meta"):
        return fake, Net()(torch.ones(4, 6)).shape, torch.ones(2, 3, device="cpu").softmax(1)


def in_inference_mode():
    with torch.inference_mode():
        y = Net()(logits(4, 6))
    return y, y.is_inference(), y.softmax(0)


def with_versions_and_storage():
    x = logits(4, 6).requires_grad_() * 1
    y = x.softmax(1)
    y.backward(upstream := logits(4, 6))
    return [(each._version, each._backward_hooks, each.untyped_storage().resizable()) for each in (x, y, upstream)]


def with_subclasses():
    class Logged(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            log.append(function.__name__)
            return super().__torch_function__(function, types, args, kwargs)

    log = []
    pair = TwoTensor(logits(2, 3), logits(2, 3) * 2).softmax(1)
    return logits(2, 3).as_subclass(Logged).softmax(1).tolist(), log, pair.a, pair.b


def with_double_backward():
    x = logits(4, 6).requires_grad_()
    (gradient,) = torch.autograd.grad(Net()(x).square().sum(), x, create_graph=True)
    return torch.autograd.grad(gradient.square().sum(), x)


def with_weighted_l1_loss():
    """Under any function mode, PyTorch drops this weight."""
    return F.l1_loss(logits(4, 6).softmax(1), torch.ones(4, 6), weight=logits(4, 6).abs())


def with_errors_and_warnings():
    with pytest.raises(IndexError) as error:
        logits(2, 3).softmax(5)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        F.softmax(logits(2, 3))
    return str(error.value), [(str(each.message), each.filename) for each in caught]


def under_autocast():
    with torch.autocast("cpu"):
        return step()


PROGRAMS = {
    "selective checkpointing that saves clones": partial(selective, lambda op: op is torch.ops.aten.clone.default),
    "selective checkpointing that saves all": partial(selective, lambda op: True),
    "selective checkpointing that saves nothing": partial(selective, lambda op: False),
    "reentrant checkpointing": partial(step, lambda net: partial(checkpoint, net, use_reentrant=True)),
    "a dispatch mode": partial(logged, Operators),
    "a function mode": partial(logged, Functions),
    "a FLOP counter": counted_flops,
    "the profiler": profiled,
    "saved-tensor hooks": with_saved_tensor_hooks,
    "jit.trace": jit_traced,
    "jit.script": partial(step, torch.jit.script),
    "fx": fx_traced,
    "export": partial(exported, strict=False),
    "strict export": partial(exported, strict=True),
    "compile": partial(compiled, "aot_eager"),
    "compile with an eager frame": partial(compiled, "eager", fullgraph=False),
    "inductor": pytest.param(partial(compiled, "inductor", fullgraph=False), marks=pytest.mark.slow),
    "compiled autograd": with_compiled_autograd,
    "cond": with_higher_order_operator,
    "functorch": transformed,
    "fake and meta tensors": on_placeholders,
    "inference mode": in_inference_mode,
    "versions and storage": with_versions_and_storage,
    "subclasses": with_subclasses,
    "double backward": with_double_backward,
    "a weighted l1_loss": with_weighted_l1_loss,
    "errors and warnings": with_errors_and_warnings,
    "autocast": under_autocast,
}


@pytest.mark.parametrize("program", PROGRAMS.values(), ids=PROGRAMS)
def test_a_program_cannot_tell_that_it_is_captured_or_traced(tmp_path, program):
    assert compare(tmp_path, program)


@pytest.mark.parametrize("mode", [Operators, Functions])
def test_a_mode_that_was_there_first_sees_nothing_of_the_capture(tmp_path, mode):
    alone, outer = logged(mode)[1], mode()
    outer.log = []

    with outer, zeroulp.capture(tmp_path) as capture:
        step()

    assert outer.log == alone and capture.saved == 5


@pytest.mark.parametrize("mode", [Operators, Functions])
def test_a_mode_that_was_there_first_sees_nothing_of_a_trace(tmp_path, mode):
    alone, outer = logged(mode)[1], mode()
    outer.log = []

    with outer:
        with_traces(tmp_path, step)

    assert outer.log == alone and len(StoredTrace.read(tmp_path / "trace 1").gradients) > 4


ATTENTION = {
    "encoder layer": (lambda: nn.TransformerEncoderLayer(32, 4, 64, batch_first=True), 1),
    "encoder": (lambda: nn.TransformerEncoder(nn.TransformerEncoderLayer(32, 4, 64, batch_first=True), 2), 1),
    "decoder layer": (lambda: nn.TransformerDecoderLayer(32, 4, 64, batch_first=True), 2),
    "attention": (lambda: nn.MultiheadAttention(32, 4, batch_first=True), 3),
}


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("wrap", [copy.copy, torch.jit.script], ids=["eager", "scripted"])
@pytest.mark.parametrize("name", ATTENTION)
def test_attention_keeps_its_fused_path_and_can_be_scripted(tmp_path, name, wrap, training):
    build, inputs = ATTENTION[name]

    def program():
        layer = wrap(traced(build().train(training)))
        with torch.set_grad_enabled(training):
            y = layer(*[logits(2, 9, 32)] * inputs)
        y = y[0] if isinstance(y, tuple) else y
        if training:
            y.square().mean().backward()
        return y, y.softmax(-1), [parameter.grad for parameter in layer.parameters()]

    assert compare(tmp_path, program)


def test_a_layer_can_be_scripted_for_the_first_time_inside_a_capture(tmp_path):
    class Fresh(nn.TransformerEncoderLayer):  # TorchScript remembers the classes that it has compiled
        pass

    layer, x = Fresh(32, 4, 64, dropout=0.0), logits(9, 2, 32)
    with zeroulp.capture(tmp_path):
        y = torch.jit.script(layer)(x)

    assert torch.equal(y, layer(x))


@pytest.mark.slow
@pytest.mark.parametrize("reentrant", [None, True, False])
@pytest.mark.parametrize("autocast", [True, False])
def test_a_transformers_model_trains_to_the_same_bits(tmp_path, reentrant, autocast):
    transformers = pytest.importorskip("transformers")
    sizes = {"vocab_size": 50, "n_positions": 8, "n_embd": 16, "n_layer": 2, "n_head": 2}
    config = transformers.GPT2Config(**sizes, bos_token_id=0, eos_token_id=0, attn_implementation="eager")
    build, ids = transformers.GPT2LMHeadModel, torch.arange(16).reshape(2, 8)

    def program():
        model = traced(build(config).train())
        if reentrant is not None:
            model.gradient_checkpointing_enable({"use_reentrant": reentrant})
        with torch.autocast("cpu", enabled=autocast):
            output = model(ids, labels=ids, use_cache=False)
        output.loss.backward()
        return output.loss, output.logits, [parameter.grad for parameter in model.parameters()]

    cases = compare(tmp_path, program)

    assert sorted(case.api for case in cases) == ["cross_entropy", *["layer_norm"] * 5, "linear", *["softmax"] * 2]
    assert all(case.call.gradients for case in cases)
