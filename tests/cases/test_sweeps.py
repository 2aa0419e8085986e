import json
from collections import Counter
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.cases import schema
from harness.cases.collect import collect
from harness.cases.sweep import read_sweeps
from harness.errors import UsageError
from tests.support import ROOT, line, write

CLEAN = """\
name: smoothing
api: cross_entropy
matrix:
  shape: [[4, 3], [3, 2, 5]]
  dtype: [float32, float64]
  weight: [false, true]
  label_smoothing: [0.0, 0.001]
exclude:
  - {dtype: float64, weight: true}
include:
  - {shape: [2, 7], dtype: float32, values: very_negative}
"""


def expand(text, dropped=None):
    return list(read_sweeps(text, "sweep.yaml", None, Counter() if dropped is None else dropped))


def ids(cases):
    return [case.id for case in cases]


def test_a_sweep_is_its_matrix_less_exclude_plus_include():
    cases = expand(CLEAN)

    assert len(cases) == 16 - 4 + 1
    assert not any(case.call.weight and case.call.dtype == "float64" for case in cases)
    assert (cases[-1].call.input.shape, cases[-1].variation.values) == ((2, 7), "very_negative")


def test_an_include_that_agrees_with_combinations_extends_them():
    cases = expand("matrix: {shape: [[4, 3]], dtype: [float32, float64]}\ninclude: [{dtype: float64, reduction: sum}]")

    assert [(case.call.dtype, case.call.reduction) for case in cases] == [("float32", "mean"), ("float64", "sum")]


def test_impossible_combinations_are_dropped_and_counted_but_an_impossible_include_is_a_row():
    dropped = Counter()

    cases = expand("matrix: {shape: [[4, 3]], axis: [1, 2, 3]}\ninclude: [{shape: [5], axis: 4}]", dropped)

    assert dropped.total() == 2
    assert [case.rejection and case.rejection.status for case in cases] == [None, "invalid_config"]


def test_an_id_depends_on_the_case_and_the_seed_and_not_on_its_place():
    reordered = CLEAN.replace("[float32, float64]", "[float64, float32]").replace("smoothing\napi", "other\napi")

    assert set(ids(expand(reordered))) == set(ids(expand(CLEAN)))
    assert not set(ids(expand(CLEAN + "seed: 1"))) & set(ids(expand(CLEAN)))


SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-be"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "blank lines and comments": lambda text: text.replace("\n", "  \n\n# caf\xe9\n").encode("latin-1"),
    "no-break spaces": lambda text: text.replace(", ", ",\xa0").encode(),
    "dtype spellings": lambda text: text.replace("float32", "fp32").replace("float64", "Float64").encode(),
    "1e-3": lambda text: text.replace("0.001", "1e-3").encode(),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize(
    ("name", "text"),
    [("a.yaml", CLEAN), ("a.txt", f"{line(options='label_smoothing=0.001')}\n{line(5)}\n")],
    ids=["yaml", "txt"],
)
def test_a_file_as_people_save_it_gives_the_clean_files_cases(tmp_path, saved, name, text):
    clean = ids(collect([write(tmp_path / name, text)]).cases)
    (tmp_path / name).write_bytes(SAVED[saved](text))

    assert ids(collect([tmp_path / name]).cases) == clean


def test_yes_and_no_are_flags_only_where_a_flag_is_expected():
    assert ids(expand(CLEAN.replace("[false, true]", "[no, 'Yes']"))) == ids(expand(CLEAN))
    with pytest.raises(UsageError, match=r'"no" is not a valid reduction. .*Use none, sum, mean or batchmean'):
        expand("matrix: {shape: [[4, 3]], reduction: [no]}")


def test_duplicates_count_once_across_files_and_forms(tmp_path):
    write(tmp_path / "a.yaml", "matrix: {shape: [[4, 3]]}")
    write(tmp_path / "deeper/b.txt", f"{line()}\n{line(options='axis=-1')}\n{line(5)}")

    assert collect([tmp_path]).summary == "2 cases (2 duplicates counted once)"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("  dtype:", "  dtyp:", r'sweep.yaml:5, matrix.dtyp: "dtyp" is not a key here. Did you mean dtype\?'),
        ("float64]", "float8]", r'sweep.yaml:5, matrix.dtype\[1\]: "float8" is not a valid dtype. .*Use float16'),
        ("0.001", "much", r"sweep.yaml:7, .*\"much\".*Use a number from 0 to 1"),
        ("[3, 2, 5]", "[3, -2]", r"sweep.yaml:4, .*Use a list of sizes"),
        ("[false, true]", "[]", "sweep.yaml:6, .*the list is empty"),
        ("  weight:", "  dtype:", 'sweep.yaml:6: the key "dtype" repeats line 5'),
        ("  weight:", "\tweight:", "sweep.yaml:6: not YAML.*spaces, not tabs"),
        ("  weight:", "  nranks: 2\n  weight:", "sweep.yaml:6, matrix.nranks: cross_entropy has no nranks"),
        ("weight: true}", "axis: 1}", r'sweep.yaml:9, exclude\[0\].axis: "axis" is not in the matrix'),
        ("name: smoothing", "reduction: sum", "sweep.yaml:1, .*It belongs under matrix"),
        ("name: smoothing", "format: 2", "sweep.yaml:1, .*the only format that this release reads"),
        ("name: smoothing", "name: !!python/object/apply:print [1]", "sweep.yaml:1, name: the tag .* is not allowed"),
        ("name: smoothing", "name: &loop [*loop]", "an alias holds itself"),
    ],
)
def test_a_bad_sweep_names_the_file_the_line_what_was_found_and_what_would_work(old, new, message):
    with pytest.raises(UsageError, match=message):
        expand(CLEAN.replace(old, new))


def test_an_alias_bomb_is_refused_before_it_is_expanded():
    levels = [f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 10)}]" for n in range(1, 15)]

    with pytest.raises(UsageError, match="with its aliases written out it has over 500,000 values"):
        expand("\n".join(["l0: &l0 [1]", *levels]))


def test_a_matrix_past_the_limit_is_refused_before_it_is_expanded():
    values = list(range(1000))

    with pytest.raises(UsageError, match=r"1,000,000,000 combinations. Use at most 1,000,000"):
        expand(f"matrix: {{shape: [[4, 3]], seed: {values}, axis: {values}, ignore_index: {values}}}")


@pytest.mark.parametrize(("name", "message"), [("absent.txt", "does not exist"), ("empty.txt", "No cases in")])
def test_an_input_with_no_cases_is_an_error(tmp_path, name, message):
    write(tmp_path / "empty.txt", "# nothing\n")

    with pytest.raises(UsageError, match=message):
        collect([tmp_path / name])


def test_a_bundled_sweep_is_found_from_any_folder_and_the_huge_one_is_past_32_bit_indices(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    assert min(case.call.input.size for case in collect([Path("configs/huge.yaml")]).cases) > 2**31


_PIECES = st.sampled_from(
    [*"[]{},:-&*!|>'\"#\n\t\0?", "<<: ", "---\n", "null", "&a ", "*a", "9" * 5000, ".inf", ".nan", "!!set ", "[]"]
)


@settings(max_examples=1000)
@given(st.lists(st.tuples(st.integers(0, len(CLEAN)), st.integers(0, 30), _PIECES | st.text(max_size=3)), max_size=3))
def test_no_damage_to_a_sweep_gives_a_traceback(edits):
    text = CLEAN
    for start, length, piece in edits:
        text = text[:start] + piece + text[start + length :]

    try:
        assert all(case.call or case.rejection for case in expand(text))
    except UsageError as error:
        assert str(error).startswith("sweep.yaml:")


def test_the_shipped_json_schema_is_the_models():
    """To renew it: make schema."""
    assert json.loads(Path(schema.__file__).with_name("sweep.schema.json").read_text()) == schema.json_schema()


@pytest.mark.parametrize("path", [*sorted(ROOT.glob("configs/*.yaml")), ROOT / "examples/sweep.yaml"], ids=str)
def test_the_json_schema_accepts_our_sweeps_and_rejects_a_misspelt_key(path):
    validator = pytest.importorskip("jsonschema").Draft202012Validator(schema.json_schema())
    for document in yaml.safe_load_all(path.read_text()):
        validator.validate(document)
        assert not validator.is_valid(document | {"matrix": {"dtyp": ["float32"]}})
