# Gives each story that is ready a machine of its own, and gathers the results in one pull request.
name: Ralph matrix

on:
  workflow_dispatch:

permissions:
  contents: read

concurrency: ralph

env:
  GIT_AUTHOR_NAME: github-actions[bot]
  GIT_AUTHOR_EMAIL: 41898282+github-actions[bot]@users.noreply.github.com
  GIT_COMMITTER_NAME: github-actions[bot]
  GIT_COMMITTER_EMAIL: 41898282+github-actions[bot]@users.noreply.github.com

jobs:
  plan:
    runs-on: ubuntu-24.04
    outputs:
      stories: ${{ steps.ready.outputs.stories }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install
        env:
          RALPH_GIT: ${{ vars.RALPH_GIT }}
          RALPH_REV: ${{ vars.RALPH_REV }}
        run: cargo install --locked --git "$RALPH_GIT" --rev "$RALPH_REV" ralph-host
      - uses: actions/upload-artifact@v4
        with:
          name: ralph
          path: ~/.cargo/bin/ralph
      - name: List the stories that are ready
        id: ready
        run: |
          status=$(ralph status --json)
          ready=$(jq -c '[.stories[] | select(.ready) | .id][:256]' <<<"$status")
          echo "stories=$ready" >>"$GITHUB_OUTPUT"

  story:
    needs: plan
    if: needs.plan.outputs.stories != '[]'
    strategy:
      fail-fast: false
      max-parallel: 4
      matrix:
        story: ${{ fromJSON(needs.plan.outputs.stories) }}
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          name: ralph
          path: ${{ runner.temp }}
      - name: Install
        run: |
          sudo install "$RUNNER_TEMP/ralph" /usr/local/bin
          npm install --global @anthropic-ai/claude-code@2.1.358
      # Install here whatever the project's checks need.
      - name: Run one story
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          STORY: ${{ matrix.story }}
          INDEX: ${{ strategy.job-index }}
        run: |
          ralph run --story="$STORY" --no-pr --on-stuck stop --max-time 100m --max-cost 10
          git bundle create "$RUNNER_TEMP/$INDEX.bundle" "$GITHUB_SHA..HEAD"
      - uses: actions/upload-artifact@v4
        with:
          name: story-${{ strategy.job-index }}
          path: ${{ runner.temp }}/*.bundle
      - name: Report
        if: always()
        run: ralph report >>"$GITHUB_STEP_SUMMARY"

  gather:
    needs: story
    if: ${{ !cancelled() && needs.story.result != 'skipped' }}
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          path: ${{ runner.temp }}
          merge-multiple: true
      - name: Install
        run: sudo install "$RUNNER_TEMP/ralph" /usr/local/bin
      # Install here whatever the project's checks need.
      - name: Commit the stories that pass together
        run: |
          shopt -s nullglob
          for bundle in "$RUNNER_TEMP"/*.bundle; do
            git fetch "$bundle" HEAD
            commit=$(git rev-parse FETCH_HEAD)
            story=$(git log -1 --format='%(trailers:key=Ralph-Story,valueonly)' "$commit")
            # Unlike git merge, this leaves the plan and the progress log to ralph, so they never conflict.
            ralph story "done" --verify --from "$commit" -- "$story" ||
              echo "::warning::$(basename "$bundle") does not fit with the others, and stays open"
            git reset --hard
            git clean -d --force
          done
          test "$(git rev-parse HEAD)" != "$GITHUB_SHA"
      - name: Open the pull request
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          branch="ralph/matrix-$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT"
          git push origin "HEAD:refs/heads/$branch"
          git log --no-merges --reverse --format='- %s' "$GITHUB_SHA..HEAD" |
            gh pr create --head "$branch" --base "$GITHUB_REF_NAME" \
              --title "Stories of run $GITHUB_RUN_NUMBER" --body-file -
