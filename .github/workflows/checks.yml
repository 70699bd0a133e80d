name: checks

on:
  push:
  pull_request:
  schedule:
    - cron: "17 5 * * 1" # Mondays

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    env:
      # Nothing but torch is pinned. The weekly run lifts that pin too, and takes the newest Python.
      KVTEACH_TORCH: ${{ github.event_name == 'schedule' && 'torch' || '' }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ github.event_name == 'schedule' && '3.x' || '3.11' }}
      - uses: mamba-org/setup-micromamba@v2
      - run: bash .ci/run
