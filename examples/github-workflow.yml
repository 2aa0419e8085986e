# Copy to .github/workflows/zeroulp.yml, then set the four values under `env`.
name: zeroulp
on: [push, pull_request]

permissions:
  contents: read

env:
  ZEROULP: ./third_party/zeroulp # a checkout, a wheel or a git URL
  CANDIDATE: my_kernels.py
  SWEEP: sweep.yaml
  BASELINE: baseline.json

jobs:
  bits:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          submodules: true
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - name: Install
        run: pip install torch==2.13.0 "$ZEROULP"
      - name: Sweep
        run: zeroulp run "$SWEEP" --candidate "$CANDIDATE" --out zeroulp-run
      - name: Job summary
        run: cat zeroulp-run/summary.md >> "$GITHUB_STEP_SUMMARY"
      - name: Keep the report
        if: always()
        uses: actions/upload-artifact@v7
        with:
          name: zeroulp-report
          path: zeroulp-run
      - name: Gate
        run: zeroulp gate zeroulp-run --baseline "$BASELINE"
