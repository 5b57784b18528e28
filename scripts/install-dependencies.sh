#!/bin/sh
# Installs the npm dependencies, unless they already match the lock file and this Node.
# With --serve, it installs only what it takes to build and serve.
set -eu
cd "$(dirname "$0")/.."

if [ "${1-}" = --serve ]; then packages=--omit=dev needed=esbuild; else packages=--include=dev needed=tap; fi
# Node 22 and newer use a SQLite that carries its binaries.
if node -e 'process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)'; then
  sqlite=better-sqlite3-13
else
  sqlite=better-sqlite3
fi
stamp=node_modules/.gangway-lock

if ! cmp -s package-lock.json "$stamp" || [ ! -d "node_modules/$needed" ] || [ ! -d "node_modules/$sqlite" ]; then
  npm ci "$packages" --ignore-scripts --no-audit --no-fund
  cp package-lock.json "$stamp"
fi
if [ "$sqlite" = better-sqlite3 ]; then
  node -e "require('$sqlite')(':memory:')" 2>/dev/null || JOBS=max npm rebuild "$sqlite"
fi
