from harness.findings import Finding
from harness.report.work_list import work_lists
from harness.store.folder import RunFolder
from tests.report.runs import diagnosed, measured, stored_run

ORDER = Finding("reduction_order", "Sum", "adds first to last", evidence="proven")
MEAN = Finding("semantics", "Mean", "counts ignored rows", evidence="proven")
NARROW = Finding("precision", "Sum", "adds in bfloat16", evidence="proven")


def replayed(*findings, error=1):
    return diagnosed(*findings) | {"programs": (("a", "b"),), "errors": measured(loss=error)["errors"]}


def plan(folder, *results):
    items = work_lists(RunFolder(stored_run(folder, dict(enumerate(results, 1)))).read())["compatible"]
    return [(item.fix.finding.cause, item.proof, item.payoff) for item in items]


def test_another_function_comes_first_then_a_large_error_then_a_last_bit(tmp_path):
    results = [replayed(ORDER)] * 5 + [replayed(NARROW, error=1e5)] * 2 + [replayed(MEAN, ORDER, error=2e6)]
    results.append(replayed(Finding("layout", "Strides", "gives other bits"), error=2))

    assert plan(tmp_path, *results) == [
        ("semantics", "proven", "The worst error in its cases is 2,000,000 epsilons. Alone it makes no case strict."),
        ("precision", "proven", "The worst error in its cases is 100,000 epsilons. Alone it makes 2 cases strict."),
        ("reduction_order", "proven", "Alone it makes 5 cases strict. With those above, it makes 8 cases strict."),
        ("layout", "indicated", "No replay shows what it gains."),
    ]


def test_a_fix_is_proven_only_in_cases_that_are_and_promises_nothing_without_a_replay(tmp_path):
    half_proven = replayed(ORDER, MEAN._replace(evidence="indicated"), error=0) | {"evidence": "indicated"}

    assert plan(tmp_path, half_proven) == [
        ("semantics", "indicated", "No replay shows what it gains."),
        ("reduction_order", "indicated", "No replay shows what it gains."),
    ]
