#!/bin/sh
# Runs `npm run test:quick`, and fails if it starts a program that a bare Debian with Node lacks.
# A narrow PATH would not show that, because commands on a computer get the login shell's PATH.
set -eu
cd "$(dirname "$0")/.."

BASE='bash coreutils dash diffutils findutils grep sed util-linux'

scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
# The install may compile SQLite, which is no part of the tests.
sh scripts/install-dependencies.sh
strace --follow-forks --seccomp-bpf --successful-only --quiet=all --signal=none --trace=execve \
  --output="$scratch/trace" npm run test:quick

# shellcheck disable=SC2086 # one word for each package
dpkg-query --listfiles $BASE | sed -n 's|.*bin/||p' >"$scratch/allowed"
printf '%s\n' node npm >>"$scratch/allowed"
# What is in node_modules is a dependency, and the tests themselves write what is in their folders.
sed -n 's|^[0-9]* *execve("\(/[^"]*\)".*|\1|p' "$scratch/trace" |
  grep -vF -e "$PWD/node_modules/" -e "$(realpath node_modules)/" -e /gangway-test- |
  sed 's|.*/||' | sort -u >"$scratch/started"

grep -qx node "$scratch/started"
if outside=$(grep -vxFf "$scratch/allowed" "$scratch/started"); then
  echo "not ok - the quick tests start outside programs, so move those tests to a plain *.test.js:"
  echo "$outside"
  exit 1
fi
