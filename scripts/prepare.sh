#!/bin/sh
# npm runs this before it packs Gangway, and after `npm install` in a clone.
set -eu
cd "$(dirname "$0")/.."

# `npx gangway` and `npm link` run it too. Reinstalling then would pull the packages from under a
# running gateway, and on Node 20 throw away the SQLite that was compiled for it.
case ${npm_command-} in exec | link) [ ! -e dist/core/cli/main.js ] || exit 0 ;; esac

# For `npm install -g` of a git URL, npm leaves the clone without the tools that build it.
[ -d node_modules/typescript ] ||
  npm ci --include=dev --ignore-scripts --global=false --prefix . --no-audit --no-fund
node scripts/build.js
node_modules/.bin/tsc --noCheck
