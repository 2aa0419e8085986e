"""What only a GPU can show, and the handling of a GPU's troubles, which stand-ins show here."""

import subprocess
import sys
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given, settings

from harness.cases.inputs import inputs_of
from harness.cli.card_check import check_prediction
from harness.compare import compare, unequal
from harness.devices import gpu
from harness.devices.gpu import gpu_device
from harness.devices.host import host_device
from harness.devices.nvidia_math import FUNCTIONS, nvidia_math
from harness.errors import UsageError
from harness.evaluate import evaluation
from harness.evaluate.sides import Sides
from harness.kernels.compatible import Compatible
from harness.runner import record
from harness.sides import environment, gpu_health
from harness.sides.environment import build_of, reference_environment, target_environment
from harness.sides.functional import pytorch_side
from harness.sides.prediction import Prediction
from harness.store.settings import Settings
from tests.strategies import random_cases
from tests.support import REFERENCE, ROOT, case, kernels, result_of, sides_of, write
from zeroulp.cuda import kernel

IN_CUDA = [name for name in FUNCTIONS if name not in ("triton_divide", "ex2", "lg2", "rcp", "rsq")]


@pytest.mark.gpu
@pytest.mark.parametrize("name", IN_CUDA)
def test_the_hosts_math_gives_this_cards_bits(name, tmp_path):
    _, dtype, operands = FUNCTIONS[name]
    real, rng, size = "float" if dtype == "float32" else "double", np.random.default_rng(0), 1 << 22
    any_bits = np.frombuffer(rng.bytes(size * np.dtype(dtype).itemsize), dtype)
    a, b = (rng.permutation(np.concatenate([any_bits, rng.normal(0, 20, size).astype(dtype)])) for _ in range(2))
    body = f"int i = blockIdx.x * 256 + threadIdx.x; y[i] = {name}({', '.join(['a[i]', 'b[i]'][:operands])});"
    source = write(tmp_path / "apply.cu", f"__global__ void apply({real}* y, {real}* a, {real}* b) {{ {body} }}")
    device = gpu_device()
    y = device.empty(a.size, dtype)

    kernel(source, "apply")(a.size // 256, 256, (y, device.from_host(a), device.from_host(b)))

    assert not unequal(device.to_host(y), nvidia_math(name, *(a, b)[:operands])).any()


@pytest.mark.gpu
@pytest.mark.parametrize("numerics", ["fast", "torch-cpu", "torch-cuda"])
@settings(max_examples=40)
@given(one=random_cases())
def test_the_host_and_the_card_run_our_kernels_alike(numerics, one):
    if one.call.instability(cuda=True) != "atomics":
        inputs, on_card = inputs_of(one), kernels(numerics, gpu_device())
        on_host = type(on_card)(host_device(), on_card.numerics)

        assert not compare(on_host.run(one.call, inputs), on_card.run(one.call, inputs)).failing


@pytest.mark.gpu
def test_live_pytorch_gives_the_predicted_bits():
    assert check_prediction(pytorch_side("cuda", "torch"), reference_environment("cuda", "torch"))[1] == []


@pytest.mark.gpu
def test_a_users_kernel_takes_cuda_tensors_on_pytorchs_stream():
    softmax_rows, x = kernel(ROOT / "examples/cuda/softmax.cu", "softmax_rows"), torch.randn(64, 1000)
    expected = torch.empty_like(x)
    softmax_rows(64, 128, (expected, x, 1000))

    with torch.cuda.stream(torch.cuda.Stream()):
        y = torch.empty_like(x, device="cuda")
        softmax_rows(64, 128, (y, x.cuda(), 1000))
        assert torch.equal(y.cpu(), expected)


@pytest.mark.slow
def test_the_doctors_check_passes_the_prediction_and_fails_another_pytorch():
    h100 = target_environment("torch-cuda", "cpu", "torch")

    assert check_prediction(Prediction(host_device(), Compatible(build_of(h100))), h100)[1] == []
    assert len(check_prediction(REFERENCE, h100)[1]) > 30


@pytest.mark.parametrize(
    ("capability", "driver", "reason"),
    [("70", 13000, "is sm_70, and the kernels need sm_75"), ("90", 12040, "gpu-cuda12 extra")],
)
def test_auto_falls_back_from_an_old_card_or_driver_and_says_why(monkeypatch, capability, driver, reason):
    runtime = SimpleNamespace(getDeviceCount=lambda: 1, driverGetVersion=lambda: driver)
    cuda = SimpleNamespace(runtime=runtime, Device=lambda index: SimpleNamespace(compute_capability=capability))
    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(cuda=cuda))
    monkeypatch.setattr(gpu, "nvrtc_version", lambda: "13.0")
    monkeypatch.setattr(environment, "gpu_device", gpu_device.__wrapped__)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)

    assert environment.resolve_device("auto") == "cpu"
    assert reason in environment.fallback_caveats("auto")[0]
    with pytest.raises(UsageError, match=reason):
        environment.resolve_device("cuda")


def test_only_our_own_kernels_need_cupy_on_a_gpu(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    monkeypatch.setattr(environment, "gpu_device", gpu_device.__wrapped__)
    card = SimpleNamespace(name="H100", multi_processor_count=132, max_threads_per_multi_processor=2048)
    stand_ins = {"is_available": True, "device_count": 1, "set_device": None, "current_device": 0}
    for name, value in (stand_ins | {"get_device_name": "H100", "get_device_properties": card}).items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, value=value: value)
    monkeypatch.setattr("harness.sides.user_module.poisoned_tensors", lambda device: nullcontext())
    mine = str(ROOT / "examples/my_kernels.py")

    described = Sides.set_up(Settings(mine, ("compatible",), reference="rowwise")).describe()

    assert (described["device"], described["caveats"]) == ("cuda", []) and "cupy" not in described["versions"]
    for needing in (Settings(device="cuda"), Settings(mine, device="cuda", reference="torch-cuda")):
        with pytest.raises(UsageError, match=r"for CUDA 13, or '\.\[gpu-cuda12\]' for CUDA 12"):
            environment.resolve_device(needing.device, needing.runs_our_kernels)


def test_the_variables_that_change_pytorchs_kernels_are_recorded(monkeypatch):
    card = SimpleNamespace(name="H100", multi_processor_count=132, max_threads_per_multi_processor=2048)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda index: card)
    monkeypatch.setenv("PYTORCH_SUM_INNER_TREE", "1")

    assert reference_environment("cuda", "torch")["switches"]["PYTORCH_SUM_INNER_TREE"] == "1"


@pytest.mark.parametrize("error", [torch.OutOfMemoryError("CUDA out of memory"), RuntimeError("CUDA error: launch")])
def test_record_stores_no_trouble_of_the_device_as_pytorchs_limit(monkeypatch, tmp_path, error):
    def run(call, inputs):
        raise error

    monkeypatch.setattr(record, "pytorch_side", lambda *_: SimpleNamespace(run=run))

    with pytest.raises(UsageError, match="Cannot record"):
        record.record([case(shape=[2, 3])], tmp_path / "recording.jsonl", "cpu", "torch", None)
    assert not (tmp_path / "recording.jsonl").exists()


def test_a_context_that_an_experiment_ruined_ends_that_case(monkeypatch):
    def ruined():
        raise RuntimeError("CUDA error: an illegal memory access was encountered")

    def swallowing_experiments(*_):
        monkeypatch.setattr(gpu_health, "_uses_cuda", lambda: True)
        monkeypatch.setattr(torch.cuda, "synchronize", ruined)
        return evaluation.Diagnosis()

    monkeypatch.setattr(evaluation, "explain_residual", swallowing_experiments)

    with pytest.raises(RuntimeError, match="illegal memory access"):
        result_of(sides_of(), case("softmax", shape=[9, 300]), "fast")


@pytest.mark.slow
@pytest.mark.parametrize(("mode", "status"), [("compatible", 0), ("fast", 1)])
def test_gpu_checks_gate_fails_a_run_with_mismatches(zeroulp, mode, status):
    sweep = write("sweep.yaml", "{api: softmax, matrix: {shape: [[9, 300]]}}")
    zeroulp("run", sweep, "--mode", mode, "--no-diagnose", "--workers", 1, "--out", "run")

    assert subprocess.run([sys.executable, ROOT / ".ci/all_strict.py", "run"]).returncode == status
