# A worker with Claude Code: see docs/workers.md. Change the agent, and add what your checks need.
#
#   podman build --tag ralph-worker .
#   docker build --tag ralph-worker --file Containerfile .

FROM docker.io/library/rust:1.95-bookworm AS build
COPY . /source
RUN cargo install --locked --path /source --root /usr/local

FROM docker.io/library/node:22-bookworm-slim
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates git \
 && rm -rf /var/lib/apt/lists/*
RUN npm install --global @anthropic-ai/claude-code@2.1.358
COPY --from=build /usr/local/bin/ralph /usr/local/bin/ralph
# The user `node`. Claude Code will not work without approvals as root.
USER 1000
CMD ["ralph", "worker"]
