"""zeroulp beside other people's modules, and on the oldest releases that it accepts."""

import os
import re
import subprocess
import sys
import tomllib

import pytest

from tests.support import ROOT, python, write


@pytest.mark.parametrize("first", ["", "import harness"])
def test_a_projects_own_harness_module_is_named_with_a_remedy(tmp_path, first):
    own, script = write(tmp_path / "harness.py", ""), write(tmp_path / "test_it.py", f"{first}\nimport zeroulp")

    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, env=environment)

    assert f"ImportError: {own} hides zeroulp's own package" in done.stderr and "Rename it" in done.stderr


@pytest.mark.slow
def test_the_lowest_versions_run_a_sweep_and_every_reader_and_writer(tmp_path):
    """Except PyTorch's, whose older releases are downloads of several gigabytes."""
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    lowest = [re.sub(r">=([\d.]+).*", r"==\1", each) for each in needed if not each.startswith("torch")]
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--only-binary", ":all:"]
    done = subprocess.run([*install, "--target", tmp_path / "lowest", *lowest], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    code = f"""
        import os, sys, numpy, pydantic, torch, typer, zeroulp
        from safetensors.torch import save_file
        from harness.cli import app

        assert all(module.__file__.startswith({str(tmp_path)!r}) for module in (numpy, pydantic, typer))
        os.chdir({str(tmp_path)!r})
        save_file({{"x": torch.ones(2, 3, dtype=torch.bfloat16)}}, "x.safetensors")
        case = 'softmax(Tensor([2, 3],"bfloat16"))  # values=x.safetensors'
        sweep, softmax = {str(ROOT / "examples/softmax.yaml")!r}, lambda x, dim: x.log_softmax(dim).exp()
        zeroulp.run(sweep, case=case, candidate=softmax, out="run", device="cpu", diagnose=False)
        for words in ("--help", "run --help", "cases " + sweep, "report run", "gate run --max-error 64", "gate"):
            try:
                app(words.split())
            except SystemExit as ending:
                assert (ending.code or 0) == (2 if words == "gate" else 0), words
    """

    out = python(code, env=os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path / "lowest"), str(ROOT)])})

    assert "--candidate" in out and "mismatch" in out and "Gate passed" in out
