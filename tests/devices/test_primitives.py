import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from harness.compare import unequal
from harness.devices.base import Geometry, poisoned_outputs
from harness.devices.cache import cached
from harness.devices.gpu import gpu_device
from harness.devices.host import HostDevice, host_device
from harness.devices.modules import Module
from harness.errors import LaunchError, UsageError
from harness.kernels.plans import one_block, thread_each
from harness.ops.dtypes import FLOATS, HALVES, NUMPY, convert, widen
from tests.support import python

SOURCE = str(Path(__file__).with_name("primitives.cu"))
PRIMITIVES = Module(SOURCE, "float32")


@pytest.fixture(scope="module", params=["host", "backwards", "portable", pytest.param("gpu", marks=pytest.mark.gpu)])
def device(request):
    if request.param == "gpu":
        return gpu_device()
    return HostDevice(backwards=request.param == "backwards", portable=request.param == "portable")


def launched(device, kernel, geometry, shape, **arguments):
    out = device.zeros(shape, "int64")
    device.launch(PRIMITIVES, kernel, geometry, out=out, **arguments)
    return device.to_host(out)


def test_every_thread_runs_with_its_own_indices(device):
    out = launched(device, "indices", Geometry((3, 2), (5, 4)), (2, 3, 4, 5))

    assert np.array_equal(out, np.tensordot([1000, 100, 10, 1], np.indices(out.shape), 1))


@pytest.mark.parametrize(("by", "width"), [(1, 32), (16, 32), (5, 32), (3, 8), (1, 2)])
def test_shuffles_stay_inside_their_segment(device, by, width):
    out = launched(device, "shuffles", one_block(96), (4, 96), by=by, width=width) - (1 << 40)

    thread = np.arange(96)
    lane = thread % width
    assert np.array_equal(out[0], thread - lane + by)
    assert np.array_equal(out[1], np.where(lane + by < width, thread + by, thread))
    assert np.array_equal(out[2], np.where(lane >= by, thread - by, thread))
    assert np.array_equal(out[3], thread ^ by)


@pytest.mark.parametrize("threads", [1, 33, 1024])
def test_a_barrier_holds_every_thread_of_the_block(device, threads):
    out = launched(device, "rotate", one_block(threads), threads, turns=7, with_barriers=1)

    assert np.array_equal(out, np.roll(np.arange(threads), 7))


def test_a_missing_barrier_shows_as_a_difference_between_the_two_schedules():
    forwards, backwards = (
        launched(HostDevice(backwards=flag), "rotate", one_block(64), 64, turns=1, with_barriers=0)
        for flag in (False, True)
    )

    assert not np.array_equal(forwards, backwards)


@pytest.mark.parametrize("dtype", FLOATS)
def test_atomic_adds_lose_nothing_and_return_the_old_value(device, dtype):
    total, seen = device.zeros(1, dtype), device.zeros(200, dtype)

    device.launch(Module(SOURCE, dtype), "count_up", Geometry((5, 1), (40, 1)), total=total, seen=seen)

    assert widen(device.to_host(total)) == 200
    assert sorted(widen(device.to_host(seen))) == list(range(200))


@pytest.mark.parametrize(
    ("how", "message"),
    [
        (0, "__syncthreads.. that others never reach"),
        (1, "shuffle that others"),
        (2, "different"),
        (3, "leaves it out"),
    ],
)
def test_what_would_hang_a_gpu_is_an_error_and_the_next_launch_works(how, message):
    with pytest.raises(LaunchError, match=message):
        host_device().launch(PRIMITIVES, "misbehave", one_block(64), how=how)

    assert launched(host_device(), "rotate", one_block(2), 2, turns=1, with_barriers=1).tolist() == [1, 0]


@pytest.mark.parametrize("dtype", HALVES)
def test_halves_round_to_nearest_even_at_every_value_and_midpoint(device, dtype):
    with np.errstate(all="ignore"):
        every = widen(np.arange(1 << 16, dtype=np.uint16).view(NUMPY[dtype]))
        middle = every[:-1] / 2 + every[1:] / 2
        x = np.concatenate([every, middle, np.nextafter(middle, 0), np.nextafter(middle, middle * 2), [65520, 1e38]])
        x = x.astype(np.float32)
    y, back = device.empty(x.size, dtype), device.empty(x.size, "float32")

    arrays = {"x": device.from_host(x), "y": y, "back": back}
    device.launch(Module(SOURCE, dtype), "narrowed", thread_each(x.size), count=x.size, **arrays)

    assert not unequal(device.to_host(y), convert(x, dtype)).any()
    assert not unequal(device.to_host(back), widen(convert(x, dtype))).any()


@pytest.mark.parametrize("dtype", FLOATS)
def test_an_unwritten_element_is_a_number_that_no_reference_gives(device, dtype):
    with poisoned_outputs():
        values = widen(device.to_host(device.empty(3, dtype)))

    assert (np.isfinite(values) & (values < -60_000)).all()


def test_concurrent_workers_build_once(tmp_path, monkeypatch):
    monkeypatch.setenv("ZEROULP_CACHE", str(tmp_path))
    builds = []

    def build(path):
        builds.append(path)
        path.write_text("built")

    with ThreadPoolExecutor(8) as threads:
        texts = set(threads.map(lambda _: cached("kernel", ".so", ["source"], build).read_text(), range(8)))
    cached("kernel", ".so", ["edited source"], build)

    assert (texts, len(builds)) == ({"built"}, 2)


@pytest.mark.parametrize("inside", ["", "library.so"])
def test_a_cached_file_that_was_cut_short_is_rebuilt(tmp_path, monkeypatch, inside):
    monkeypatch.setenv("ZEROULP_CACHE", str(tmp_path))

    def build(path):
        (path / inside).parent.mkdir(exist_ok=True)
        (path / inside).write_text("built")

    (cached("kernel", "", [], build) / inside).write_text("bui")

    assert (cached("kernel", "", [], build) / inside).read_text() == "built"


def test_an_unwritable_cache_names_the_variable_that_moves_it(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("ZEROULP_CACHE", str(tmp_path / "file/cache"))

    with pytest.raises(UsageError, match="Set ZEROULP_CACHE"):
        cached("kernel", ".so", [], Path.touch)


def test_a_missing_compiler_says_what_to_install():
    code = """
        import numpy as np
        from harness.errors import UsageError
        from harness.kernels import softmax
        try:
            softmax(np.zeros(2))
        except UsageError as error:
            print(error)
    """

    assert "apt install g++" in python(code, env=os.environ | {"PATH": "", "CXX": ""})
