#!/bin/bash
# Run as root while the image is built, with the feature's options as variables.
set -euo pipefail
cd "$(dirname "$0")"
[[ -e source.tar.gz ]] || { echo "make this folder with packaging/build-feature" >&2 && exit 2; }
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
tar --extract --gzip --no-same-owner --file source.tar.gz --directory "$work"

fetches=()
IFS=', ' read -ra agents <<<"${AGENTS-claude codex pi}"
for agent in "${agents[@]}"; do
    fetches+=(--fetch "$agent")
done
export SUDO_USER=${_REMOTE_USER:-root}
"$work/packaging/install" --no-trial --no-fetch
claude-sandbox install "${fetches[@]}"

install -m 755 keep-logins /usr/libexec/claude-sandbox
echo /usr/libexec/claude-sandbox/keep-logins >>/usr/libexec/claude-sandbox/installed-files
# A new volume takes this mode. The user's id is not final until the container is created.
install -d -m 1777 /var/lib/claude-sandbox-logins
