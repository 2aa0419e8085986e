"""Our own kernels under the checks that users' kernels get."""

import itertools
from contextlib import suppress
from functools import partial

import pytest

from harness.cases.inputs import inputs_of
from harness.compare import compare
from harness.devices.host import HostDevice
from harness.devices.modules import signatures
from harness.devices.user.inspection import inspected
from harness.errors import Unsupported
from harness.kernels.execute import NUMERICS
from harness.kernels.variants import all_modules
from tests.support import case, kernels
from zeroulp.cuda import kernel

pytestmark = pytest.mark.slow

SHARDED = "c_softmax_with_cross_entropy"
# Short and odd rows, rows that take a block, and columns. Between them they launch every kernel.
CASES = [
    *(case(api, shape=[3, classes]) for api in ("softmax", "log_softmax") for classes in (37, 9221)),
    case("softmax", shape=[2, 67, 3], axis=1),
    case(shape=[35, 37], weight=True, label_smoothing=0.1),
    case(shape=[2, 2501], reduction="none"),
    case(shape=[2, 3, 5, 7], axis=2),
    case(shape=[5, 37], label="soft", weight=True, gradients="all"),
    case(shape=[5, 37], use_softmax=False),
    case(SHARDED, shape=[3, 75], nranks=2, label_smoothing=0.1),
    case(SHARDED, shape=[3, 75], nranks=2, dtype="float16"),
    case("softmax", shape=[3, 9221], dtype="float16"),
    case("sum", shape=[140_001]),
    case("sum", shape=[67, 5], axis=0, layout="sliced"),
    case("mean", shape=[3, 131], axis=1),
    case("logsumexp", shape=[3, 131], axis=1),
    case("logsumexp", shape=[1, 140_001], axis=1),
    case("logsumexp", shape=[7, 5], axis=0),
    case("sum", shape=[5, 3, 37], axis=[0, 2], out_dtype="float64"),
    case("layer_norm", shape=[5, 131], weight=True, bias=True),
    case(shape=[9001, 2]),
    case("fused_rms_norm", shape=[5, 131], residual=True, bias=True),
    case("rms_norm", shape=[5, 131], weight=True),
    *(case(api, shape=[3, 131]) for api in ("token_log_probs", "entropy")),
    *(case("kl_div", shape=[3, 131], reduction=how, gradients="all") for how in ("none", "batchmean")),
]


def test_no_kernel_has_a_race_or_a_memory_fault(monkeypatch):
    launched, failures = set(), []

    def launch_as_a_users(device, module, name, geometry, **arguments):
        launched.add((module.file, name))
        if all(geometry.grid):
            built = kernel(module.path, name, [*module.defines, "--fmad=false"])
            built(*geometry, [arguments[parameter] for parameter in signatures(module)[name]])

    for numerics, one in itertools.product(NUMERICS, CASES):
        run = partial(kernels(numerics).run, one.call, inputs_of(one))
        with suppress(Unsupported), monkeypatch.context() as patch:
            expected = run()
            patch.setattr(HostDevice, "launch", launch_as_a_users)
            outputs, inspection = inspected(run)
            if inspection.findings or compare(outputs, expected).failing:
                failures.append((numerics, one.config, [finding.sentence for finding in inspection.findings]))

    assert failures == []
    every_kernel = {(module.file, name) for module in all_modules() for name in signatures(module)}
    assert [f"{file}: {name}" for file, name in every_kernel - launched if file != "compatible_parts.cu"] == []
