import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.cases.inputs import inputs_of
from harness.cases.lines import read_line, read_lines, read_stored_line
from tests.strategies import random_cases
from tests.support import line

SOFTMAX = 'paddle.nn.functional.softmax(Tensor([2, 3],"float32"), axis=0, dtype="float64", )'


@pytest.mark.parametrize(
    "spelling",
    [
        SOFTMAX.replace('"', "'"),
        'paddle.nn.functional.softmax(Tensor([2, 3],"float32"), 0, "float64", None, )',
        'paddle.nn.functional.softmax(x=Tensor(paddle.Size([2, 3]),"float32"), axis=0, dtype=Dtype(float64), )',
        'paddle.nn.functional.softmax(Tensor([2, 3],"float32", place=Place(gpu:0)), 0, VarType(float64), name="a", )',
        'paddle.nn.functional.softmax(X=Tensor([2,3],"fp32"), dim=0, dtype=paddle.float64)',
        '  F.softmax(Tensor([2, 3], "Float32"), axis=0, dtype=type(numpy.float64))  # a remark',
    ],
)
def test_every_spelling_of_a_call_is_the_same_case(spelling):
    assert read_line(spelling).id == read_line(SOFTMAX).id


def test_legacy_names_are_understood():
    modern, legacy = (
        read_line(f'softmax_with_cross_entropy({x}=Tensor([2, 3],"float32"), {label}=Tensor([2, 1],"int64"))')
        for x, label in (("logits", "label"), ("Logits", "Label"))
    )

    assert modern.call and modern.id == legacy.id


@given(random_cases())
def test_a_cases_config_line_gives_that_case_again(case):
    again = read_line(case.config)

    assert (again.id, again.call, again.variation) == (case.id, case.call, case.variation)


@pytest.mark.parametrize(
    ("text", "found", "remedy"),
    [
        (line()[:-1], "does not parse", "Write it like"),
        (line(options='reduction="avg"'), 'reduction="avg"', "Use none, sum or mean"),
        (line(options="reductoin=1"), '"reductoin"', "Did you mean reduction?"),
        (line(options="axis=5"), "axis=5", "Use -2 to 1"),
        (line(options="axis=1.5"), "axis=1.5", "such as 0 or -1"),
        (line(options="axis=1, axis=1"), "axis", "Keep one"),
        (line(options="soft_label=1"), "soft_label=1", "Use True or False"),
        (line(dtype="float8"), "float8", "Use float16, bfloat16, float32 or float64"),
        (line(rows=-1), "[-1, 3]", "Use sizes of 0 or more"),
        (line() + "  # values=huge", '"huge"', "Use normal, uniform"),
        (line() + "  # seed=-1", '"-1"', "from 0 up"),
        ("paddle.nn.functional.softmax()", "needs x", "such as Tensor"),
        ("softmax(" + "-" * 9000 + "1)", "nested", "Write it like"),
        ("x" * 30_000, "30,000 characters", "at most 20,000"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_bad_line_costs_one_row_and_says_where_what_and_how_to_fix(text, found, remedy):
    before, bad, after = read_lines(f"{line(2)}\n\n# a comment\n{text}\n{line(3)}", "cases.txt")

    assert before.call and after.call
    assert bad.rejection.status == "invalid_config" and bad.rejection.message.startswith("cases.txt:4: ")
    assert found in bad.rejection.message and remedy in bad.rejection.message


def test_another_operation_is_skipped_with_the_reason():
    rejection = read_line('paddle.abs(Tensor([2],"float32"), )').rejection

    assert rejection.status == "skipped" and '"paddle.abs" is not a supported operation' in rejection.message


@pytest.mark.parametrize("template", ["{}", "softmax({})", 'softmax(Tensor([{}],"float32"))', line(options="axis={}")])
def test_a_line_is_never_evaluated(tmp_path, template):
    witness = tmp_path / "ran"
    for code in (f"open({str(witness)!r}, 'w')", f"__import__('pathlib').Path({str(witness)!r}).touch()"):
        assert read_line(template.format(code)).rejection
        assert not witness.exists()


_PIECES = st.sampled_from(
    [*"()[],\"'=-.#*:{}\\\0", "Tensor", "None", "1e999", "9" * 30, "9" * 5000, "1j", "b''", "...", "Place(", "\ud800"]
)


@settings(max_examples=1500)
@given(st.lists(st.tuples(st.integers(0, 150), st.integers(0, 9), _PIECES | st.text(max_size=3)), max_size=4))
def test_no_damage_to_a_line_gives_a_traceback(edits):
    text = line(options='ignore_index=0, reduction="sum", label_smoothing=0.1') + "  # seed=1"
    for start, length, piece in edits:
        text = text[:start] + piece + text[start + length :]

    case = read_line(text)

    assert (case.call is None) == (case.rejection is not None)


@pytest.mark.parametrize("setting", ["value=large", "Values=masked", "seeds=3", "rank=processes"])
def test_a_misspelt_setting_is_an_error_and_other_comments_are_free(setting):
    call = 'softmax(Tensor([3],"float32"))'

    assert "is not a setting. Write " in read_line(f"{call}  # {setting}").rejection.message
    assert read_line(f"{call}  # size=large rank=0 step=3").id == read_line(call).id


@pytest.mark.parametrize(
    ("torch_spelling", "paddle_spelling"),
    [
        ('torch.nn.functional.softmax(Tensor([2, 3],"float32"), dim=0, dtype=torch.float64)', SOFTMAX),
        ('torch.Tensor.softmax(Tensor([2, 3],"float32"), 0, "float64")', SOFTMAX),
        (line().replace("paddle", "torch"), line()),
        (line(options="None, None, 2, None, 'sum'").replace("paddle", "torch"), line(options="None, 2, 'sum'")),
        (line(options="size_average=False").replace("paddle", "torch"), line(options="reduction='sum'")),
        (
            'torch.nn.functional.cross_entropy(Tensor([2, 3, 4],"float32"), target=Tensor([2, 3, 4],"float32"))',
            'cross_entropy(Tensor([2, 3, 4],"float32"), Tensor([2, 3, 4],"float32"), soft_label=True, axis=1)',
        ),
    ],
)
def test_pytorchs_spelling_has_pytorchs_order_and_defaults(torch_spelling, paddle_spelling):
    assert read_line(torch_spelling).call and read_line(torch_spelling).id == read_line(paddle_spelling).id


def test_strides_make_another_case_with_the_same_values_and_remember_the_old_id():
    def with_strides(strides):
        return read_line(f'softmax(Tensor([2, 3],"float32",is_contiguous=False,strides={strides}))')

    packed, transposed = read_line('softmax(Tensor([2, 3],"float32"))'), with_strides([1, 2])

    assert transposed.id != packed.id == transposed.former_id == with_strides([3, 1]).id
    assert (inputs_of(transposed).x == inputs_of(packed).x).all()
    assert read_stored_line(packed.id, transposed.config, "a run of format 1").call == packed.call
    assert "do not fit" in with_strides([1]).rejection.message
    first, second = inputs_of(with_strides([0, 1])).x
    assert (first == second).all()


@pytest.mark.parametrize("setting", ["layout=packed", "usage=plain", "gradients=input", "gradients=all"])
def test_a_setting_that_changes_nothing_leaves_the_id(setting):
    assert read_line(f"{line()}  # {setting}").id == read_line(line()).id


def test_another_operation_is_skipped_even_if_its_arguments_do_not_parse():
    assert read_line("paddle.abs(slice(1:2, )").rejection.status == "skipped"
