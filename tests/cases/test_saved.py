import os
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from harness.cases.collect import collect
from harness.cases.inputs import inputs_of
from harness.cases.lines import read_line
from harness.errors import UsageError
from harness.ops.dtypes import NUMPY
from tests.runner.candidates import candidate
from tests.support import line, rows_of, statuses_of, write

X = torch.arange(12.0).reshape(4, 3) / 7
WRITERS = {
    "x.npy": lambda path, x: np.save(path, np.asfortranarray(x.numpy()).astype(">f4")),
    "x.npz": lambda path, x: np.savez(path, input=x.numpy()),
    "x.pt": lambda path, x: torch.save(x.t().contiguous().t(), path),
    "x.safetensors": lambda path, x: save_file({"input": x}, path),
}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_every_format_gives_the_same_case_and_other_content_gives_another():
    for name, writer in WRITERS.items():
        writer(name, X)
    np.save("other.npy", (X + 1).numpy())

    cases = [read_line(f"{line()}  # values={name}") for name in (*WRITERS, "other.npy")]

    assert len({case.id for case in cases[:-1]}) == 1 and cases[-1].id != cases[0].id
    assert all(np.array_equal(inputs_of(case).x, X) for case in cases[:-1])


@pytest.mark.parametrize("name", ["a b.pt", "a b.safetensors"])
def test_a_sweep_takes_shapes_from_the_file_beside_it(name):
    tensors = {"logits": X.bfloat16(), "target": torch.tensor([2, 0, 1, 1])}
    sweep = write("data/sweep.yaml", f"matrix: {{values: {name}, reduction: [sum, mean]}}")
    (torch.save if name.endswith(".pt") else save_file)(tensors, Path("data", name))

    cases = collect([sweep]).cases

    assert [case.call.input for case in cases] == [((4, 3), "bfloat16")] * 2
    assert inputs_of(cases[0]).label.tolist() == [2, 0, 1, 1] and read_line(cases[0].config).id == cases[0].id


class Exploit:
    def __reduce__(self):
        return os.mkdir, ("ran",)


@pytest.mark.parametrize(
    ("name", "writer", "message"),
    [
        ("x.pt", lambda path: torch.save(Exploit(), path), "only running its code"),
        ("x.npy", lambda path: np.save(path, np.array([Exploit()])), "allow_pickle"),
        ("x.npz", lambda path: np.savez(path, input=np.array([Exploit()])), "allow_pickle"),
        ("x.pt", lambda path: torch.save([X], path), "holds a list"),
        ("x.pt", lambda path: torch.save({"input": X, "lable": X}, path), '"lable", for which cross_entropy has no'),
        ("x.npy", lambda path: np.save(path, X.double().numpy()), 'is Tensor([4, 3],"float64"), but the call'),
        ("x.npy", lambda path: np.save(path, X.numpy().astype(NUMPY["bfloat16"])), "Save it as a .safetensors file"),
        ("x.npy", lambda path: None, "does not exist"),
        *((name, lambda path: Path(path).write_bytes(b""), "cannot read tensors") for name in WRITERS),
        *((name, lambda path: Path(path).write_bytes(b"junk" * 9), "cannot read tensors") for name in WRITERS),
    ],
)
def test_a_bad_file_costs_its_case_and_runs_no_code(name, writer, message):
    writer(name)

    rejection = read_line(f"{line()}  # values={name}").rejection

    assert rejection.status == "invalid_config" and message in rejection.message and not Path("ran").exists()


@pytest.mark.parametrize("name", ["x.pt", "checkpoint.bin", "cases.txt"])
def test_a_binary_file_is_refused_once(name):
    torch.save(torch.rand(100, 100), name)

    with pytest.raises(UsageError, match=r"holds tensors, not config lines|is a binary file"):
        collect([Path(name)])


def test_a_saved_label_outside_the_classes_is_an_invalid_case(zeroulp):
    np.savez("x.npz", input=X.numpy(), label=np.array([0, 1, 3, 0]))

    zeroulp("run", "--case", f"{line()}  # values=x.npz", "--candidate", candidate(), "--out", "run")

    assert statuses_of("run") == ["invalid_config"] and "label holds 3" in rows_of("run")[0]["message"]


def test_a_saved_case_is_resumed_explained_and_shrunk_until_its_file_changes(zeroulp):
    np.save("x.npy", X.numpy())
    options = ["--candidate", candidate("loss = loss * 2"), "--out", "run"]
    zeroulp("run", "--case", f"{line()}  # values=x.npy", *options)
    Path("run/results.jsonl").write_text("")

    zeroulp("run", "--resume", "--out", "run")
    out = zeroulp("explain", "run", rows_of("run")[0]["case_id"]).out
    np.save("x.npy", (X * 2).numpy())

    assert statuses_of("run") == ["mismatch"] and "Shrunk to 2 of 12 elements" in out
    assert "have changed" in zeroulp("run", "--resume", "--out", "run", status=2).err
