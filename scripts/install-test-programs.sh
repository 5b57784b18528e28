#!/bin/sh
# Installs the Debian packages that the tests and benchmarks drive, where they are missing.
set -eu

missing=
for package in acl attr busybox chromium curl ffmpeg fonts-dejavu-core iproute2 nginx openssh-client openssh-server \
  openssl procps python3 shellcheck strace tmux x11-utils xauth xdotool xvfb zstd; do
  dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
    missing="$missing $package"
done
[ -n "$missing" ] || exit 0

if ! command -v apt-get >/dev/null; then
  echo "This is not Debian, so install the equivalents of these yourself:$missing" >&2
  exit 0
fi

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }
echo "Installing$missing"
as_root apt-get update -qq
# shellcheck disable=SC2086 # one word for each package
as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
