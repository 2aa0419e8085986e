"""What was fixed, what broke, what got worse, and what changed its bits or its cause between two runs."""

from harness.report.baseline import accepted_from, bits_text
from harness.report.limits import epsilons
from harness.report.listing import listing
from harness.report.regressions import Bits, regression
from harness.report.setting import environment_of
from harness.store.folder import StoredRun
from harness.store.results import COMPUTED, Result


def _label(result: Result) -> str:
    return " ".join(filter(None, (result.status, result.cause)))


def _movement(before: Result, after: Result) -> str:
    """Which outputs have other bits, and how their errors changed. Nothing if they are the same."""
    if before.bits and after.bits:
        names = {name for name, _ in set(before.bits) ^ set(after.bits)}
    elif before.old_unit == after.old_unit:  # earlier formats have no digests
        names = {error[0] for error in {e[:2] for e in before.errors} ^ {e[:2] for e in after.errors}}
    else:
        names = set()
    old, new = ({error.name: error.candidate for error in result.errors} for result in (before, after))
    comparable = old.keys() & new.keys() if before.old_unit == after.old_unit else set()
    sentences = [
        f"{name}: other bits"
        + (f"; the error was {epsilons(old[name])}, and is now {epsilons(new[name])}." if name in comparable else ".")
        for name in sorted(names)
    ]
    distances = [(result.mismatched, result.max_ulp) for result in (before, after)]
    if not sentences and distances[0] != distances[1] and None not in (*distances[0], *distances[1]):
        return "{:,} elements differed by up to {:,} ULP, and now {:,} do by up to {:,}.".format(
            *distances[0], *distances[1]
        )
    return " ".join(sentences)


def _mode_pairs(before: StoredRun, after: StoredRun) -> list[tuple[str, str]]:
    """Like with like; or, where two runs share no mode, the one with the other."""
    old, new = before.info.settings.modes, after.info.settings.modes
    return [(mode, mode) for mode in old if mode in new] or [(old[0], new[0])]


def differences(before: StoredRun, after: StoredRun) -> list[str]:
    paragraphs = [f"{run.folder} is unfinished." for run in (before, after) if not run.complete]
    if environment_of(before) != environment_of(after):
        paragraphs.append(
            f"The environments differ.\n  before: {environment_of(before)}\n  after:  {environment_of(after)}"
        )
    for old_mode, new_mode in _mode_pairs(before, after):
        old = {r.case_id: r for r in before.results if r.mode == old_mode}
        new = {r.case_id: r for r in after.results if r.mode == new_mode}
        pairs = [(old[case_id], result) for case_id, result in new.items() if case_id in old]
        counts = [sum(result.aligned for result in side.values()) for side in (old, new)]
        mode = old_mode if old_mode == new_mode else f"{old_mode} to {new_mode}"
        changed = [
            f"{b.case_id}  {_label(a)} -> {_label(b)}  {b.config}"
            for a, b in pairs
            if "strict_pass" not in (a.status, b.status) and _label(a) != _label(b)
        ]
        worse = {
            b.case_id: found.reason
            for a, b in pairs
            if "strict_pass" not in (a.status, b.status)
            and (found := regression(accepted_from(a), b, bool(a.unstable), Bits(bits_text(a), a.reference_bits)))
        }
        moved = {
            b.case_id: movement
            for a, b in pairs
            if (a.status == "strict_pass") == (b.status == "strict_pass")
            and b.case_id not in worse
            and (movement := _movement(a, b))
        }
        groups = [
            *listing(
                "Fixed (shown as they were)",
                [a for a, b in pairs if a.status != b.status == "strict_pass"],
                detail=False,
            ),
            *listing("Broke", [b for a, b in pairs if b.status != a.status == "strict_pass"]),
            *listing("Got worse", [new[case_id] for case_id in worse], reasons=worse),
            *listing("Changed bits", [new[case_id] for case_id in moved], False, moved),
            *listing("Changed cause", changed),
            *listing("Only before", [result for case_id, result in old.items() if case_id not in new], detail=False),
            *listing("Only after", [result for case_id, result in new.items() if case_id not in old], detail=False),
        ]
        paragraphs += [
            f"{mode}: {counts[0]:,} strict passes before, {counts[1]:,} after.",
            *(groups or ["Nothing changed."]),
        ]
        if any(result.status in COMPUTED and not result.bits for pair in pairs for result in pair):
            paragraphs.append("That is by verdicts and distances alone: a run of an earlier format holds no bits.")
    return paragraphs
