import gzip
import random

import pytest

from harness.cases.collect import collect
from harness.cases.text import read_text
from harness.errors import UsageError

LINES = "".join(f'paddle.nn.functional.softmax(Tensor([4, {size}],"float32"), )\n' for size in (3, 5, 7))
SWEEP = "api: softmax\nmatrix:\n  shape: [[4, 3], [4, 5], [4, 7]]\n"


@pytest.mark.parametrize("text", [LINES, SWEEP], ids=["lines", "sweep"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be", "cp1252"]
)
def test_each_encoding_gives_the_very_text(tmp_path, encoding, text):
    text = "# Größe des “café”\n" + text
    (tmp_path / "file").write_bytes(text.encode(encoding))

    assert read_text(tmp_path / "file") == text


@pytest.mark.parametrize("name", ["a.txt", "a.yaml"])
@pytest.mark.parametrize(
    "data",
    [
        gzip.compress(LINES.encode(), mtime=0),
        random.Random(0).randbytes(5000),
        LINES.encode("utf-16")[:-1],
        LINES.encode().replace(b"5", b"\x81"),
    ],
    ids=["compressed", "random", "cut short", "a byte of no encoding"],
)
def test_a_file_that_is_no_text_is_refused_by_name(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)

    with pytest.raises(UsageError, match=f"{name} is a binary file, or damaged"):
        collect([tmp_path / name])


def test_a_few_bytes_that_happen_to_decode_are_not_config_lines(tmp_path):
    for data in (bytes(64), *(random.Random(seed).randbytes(16) for seed in range(50))):
        (tmp_path / "a.txt").write_bytes(data)

        with pytest.raises(UsageError, match=r"is a binary file|No cases"):
            collect([tmp_path / "a.txt"])


def test_a_stray_letter_costs_only_its_own_line(tmp_path):
    (tmp_path / "a.txt").write_bytes(LINES.encode().replace(b"5", b"5\xff"))

    assert [case.rejection is None for case in collect([tmp_path / "a.txt"]).cases] == [True, False, True]
