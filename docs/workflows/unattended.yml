# Works through prd.json and opens a pull request with the verified stories.
name: Ralph

on:
  workflow_dispatch:

permissions:
  contents: write
  pull-requests: write

concurrency: ralph

jobs:
  run:
    runs-on: ubuntu-24.04
    timeout-minutes: 350
    steps:
      - uses: actions/checkout@v5
        with:
          # With every branch, so that a second run goes on from the one that the first pushed.
          fetch-depth: 0
      - name: Install
        env:
          RALPH_GIT: ${{ vars.RALPH_GIT }}
          RALPH_REV: ${{ vars.RALPH_REV }}
        run: |
          cargo install --locked --git "$RALPH_GIT" --rev "$RALPH_REV" ralph-host
          npm install --global @anthropic-ai/claude-code@2.1.358
          git config --global user.name 'github-actions[bot]'
          git config --global user.email '41898282+github-actions[bot]@users.noreply.github.com'
          ralph doctor
      # Install here whatever the project's checks need.
      - name: Run
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          GH_TOKEN: ${{ github.token }}
        # ralph's limit is below the job's, so that it ends by itself and pushes what is done.
        run: ralph run --pr --on-stuck skip --max-time 5h --max-cost 50
      # A push that fails changes no exit code, and this machine is about to be thrown away.
      - name: Bundle what is not pushed
        if: always()
        run: |
          if [ -n "$(git rev-list HEAD --not "$GITHUB_SHA" --remotes=origin)" ]; then
            git bundle create "$RUNNER_TEMP/unpushed.bundle" HEAD --not "$GITHUB_SHA" --remotes=origin
            echo '::error::Some commits are not pushed. They are in the artifact "unpushed".'
            exit 1
          fi
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: unpushed
          path: ${{ runner.temp }}/unpushed.bundle
          if-no-files-found: ignore
      - name: Report
        if: always()
        run: ralph report >>"$GITHUB_STEP_SUMMARY"
