"""The files of config lines, read by the rules of PaddleAPITest's parser."""

import ast
import re
from pathlib import Path

import pytest

from harness.cases.collect import collect
from harness.cases.lines import read_line
from harness.cases.paddleapitest import plain_line
from harness.ops import TensorSpec, bind
from tests.report.runs import CRASH, PASS, measured, residual, stored_run
from tests.support import ROOT, line

SUM = 'paddle.sum(Tensor([2, 3, 4],"float32"), axis=[0, 2], )'


def as_they_read(text):
    """At 6fc9cce: a list needs the word `list`, a tensor has a shape and a dtype alone, a comma with no space after
    it parts only a list's items, and nothing may follow the call."""
    name, inside = re.fullmatch(r"([\w.]+)\((.*)\)", text).groups()
    positional, keywords = [], {}
    while inside:
        found = re.match(r'(?:(\w+)=)?(?:Tensor\((\[.*?\],"\w+")\)|list(\[.*?\])|("\w+"|[-+.\w]+))(, |$)', inside)
        assert found, text
        keyword, tensor, items, word, _ = found.groups()
        value = ast.literal_eval(tensor or items or word)
        value = TensorSpec(tuple(value[0]), value[1]) if tensor else tuple(value) if items else value
        keywords.update({keyword: value}) if keyword else positional.append(value)
        inside = inside[found.end() :]
    return bind(name.rpartition(".")[2], positional, keywords)


def test_every_default_case_is_the_same_call_to_their_parser():
    cases = collect([ROOT / "configs/default.yaml", ROOT / "cases"]).cases

    assert sum("#" in case.config for case in cases) > 900 and any("axis=[" in case.config for case in cases)
    assert [c.config for c in cases if as_they_read(plain_line(c.config)).arguments != c.call.arguments] == []


@pytest.mark.parametrize(
    "text",
    [
        'torch.nn.functional.cross_entropy(Tensor([2, 3, 4],"float32"), Tensor([2, 4],"int64"))',
        "paddle.sum(Tensor([2,3], 'float32'),(0,-1),keepdim=True)",
        'softmax(Tensor([2, 3],"float32",is_contiguous=False,strides=[1, 2],offset=1))  # upstream_strides=1x2',
        'torch.rms_norm(Tensor([2, 3],"bfloat16"), [3])',
    ],
)
def test_another_spelling_is_rewritten(text):
    assert as_they_read(plain_line(text)).arguments == read_line(text).call.arguments


@pytest.mark.parametrize(
    "text",
    [
        'paddle.Tensor.sum(Tensor([2, 3],"float32"), list[0,-1,], Dtype(float32), name=None, )',
        'paddle.sum(Tensor(paddle.Size([2, 3]),"float32",place=Place(gpu:0),is_contiguous=False,strides=[1, 2]), )',
        "paddle.abs(slice(1,2,None), )",
        "no call at all",
    ],
)
def test_their_own_lines_stay_letter_for_letter_since_their_checkpoint_compares_text(text):
    assert plain_line(text) == text


def test_the_files_give_our_own_cases_again(zeroulp):
    lines = [f"{SUM}  # seed=3", SUM, f"{SUM}  # layout=sliced", line(2)]
    zeroulp("report", stored_run("run", dict.fromkeys(lines, residual())))
    file = Path("run/api_config_accuracy_error.txt")

    assert file.read_text().splitlines() == [SUM.replace("[0, 2]", "list[0,2,]")] * 3 + [line(2)]
    assert [case.id for case in collect([file]).cases] == [read_line(each).id for each in lines]
    Path("run/api_config_settings.json").write_text('{"format": 1, "files": []}')
    assert "api_config_settings.json is damaged" in zeroulp("cases", file, status=2).err


def test_their_current_scripts_find_each_failure_and_only_a_rounding_counts_as_bitwise(zeroulp):
    results = [PASS, CRASH, measured(loss=2), measured(loss=1e6), measured("semantics", loss=2), residual()]
    results.append(measured(loss=2, reference=float("inf")))

    zeroulp("report", stored_run("run", dict(enumerate(results, 1))))

    for name, rows in {"crash": [2], "bitwise": [3], "accuracy": [4, 5, 6, 7]}.items():
        assert Path(f"run/api_config_paddle_{name}.txt").read_text().splitlines() == list(map(line, rows))
