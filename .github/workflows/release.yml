# A tag such as v1.2.3 drafts a release, which a person then publishes.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        # Each is built where it runs, so that the binary can be tried and can print its own extras.
        # The older Ubuntu keeps the needed glibc low.
        include:
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-22.04 }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-22.04-arm }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: aarch64-apple-darwin, runner: macos-15 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Build
        run: |
          rustup toolchain install stable --profile minimal
          cargo +stable build --locked --release --bin ralph --target "$TARGET"
      - name: Try the binary
        run: |
          ralph="$PWD/target/$TARGET/release/ralph"
          test "$("$ralph" --version)" = "ralph ${GITHUB_REF_NAME#v}"
          cd "$RUNNER_TEMP"
          "$ralph" demo
      - name: Pack
        run: |
          name="ralph-${GITHUB_REF_NAME#v}-$TARGET"
          mkdir -p dist "$name/completions"
          cp -R "target/$TARGET/release/ralph" README.md LICENSE-MIT LICENSE-APACHE docs schemas "$name"
          "$name/ralph" generate completions bash >"$name/completions/ralph.bash"
          "$name/ralph" generate completions zsh >"$name/completions/_ralph"
          "$name/ralph" generate completions fish >"$name/completions/ralph.fish"
          "$name/ralph" generate man >"$name/ralph.1"
          tar -czf "dist/$name.tar.gz" "$name"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist
          if-no-files-found: error

  draft:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - name: Draft the release
        working-directory: dist
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          cp ../schemas/*.json .
          sha256sum -- *.tar.gz *.json >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes ./*
