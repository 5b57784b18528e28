#!/bin/sh
# npm runs this before it packs Gangway, and after `npm install` in a clone.
set -eu
cd "$(dirname "$0")/.."

# For `npm install -g` of a git URL, npm leaves the clone without the tools that build it.
[ -d node_modules/typescript ] ||
  npm ci --include=dev --ignore-scripts --global=false --prefix . --no-audit --no-fund
node scripts/build.js
node_modules/.bin/tsc --noCheck
