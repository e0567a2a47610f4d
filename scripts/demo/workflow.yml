name: kscript
on: [push, pull_request]
permissions: { contents: read }
jobs:
  test:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: sudo apt-get update && sudo apt-get install -y clang-19 lld-19
      - run: rustup default stable && rustup update stable
      - run: cargo install --locked --git "${KSCRIPT_GIT:?set this repository variable to the URL of kscript}" kscript
        env: { KSCRIPT_GIT: "${{ vars.KSCRIPT_GIT }}" }
      - run: kscript cc kernel.c -o kernel.elf
      - run: kscript test . --html out/report.html --junit out/results.xml --markdown "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with: { name: report, path: out }
