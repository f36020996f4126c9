#!/usr/bin/env bash
# Runs tests/e2e with the given pytest. Making a Debian base and running the image take root.
set -euo pipefail

as_root=()
[ "$(id -u)" = 0 ] || as_root=(sudo --preserve-env)

if ! (PATH=$PATH:/usr/sbin && hash buildah debootstrap) 2>/dev/null; then
  "${as_root[@]}" apt-get update --quiet
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install --quiet --yes \
    --no-install-recommends buildah debian-archive-keyring debootstrap netavark
fi
exec "${as_root[@]}" "$@" tests/e2e
