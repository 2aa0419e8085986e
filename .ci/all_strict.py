"""Exits with 1 unless a finished run passed every case strictly, but for those where PyTorch has no fixed bits."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from harness.store.folder import RunFolder

run = RunFolder(Path(sys.argv[1])).read()
judged = [r for r in run.results if r.status not in ("skipped", "invalid_config", "reference_error")]
failed = [r for r in judged if r.status != "strict_pass" and not (r.unstable and r.status == "mismatch")]
for result in failed[:20]:
    print(f"{result.status}: {result.config}")
print(f"{len(failed)} of {len(judged)} cases failed; {run.missing} results are missing.")
sys.exit(bool(failed) or not judged or not run.complete)
