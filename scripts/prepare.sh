#!/bin/sh
# npm runs this before it packs Gangway, and after `npm install` in a clone.
set -eu
cd "$(dirname "$0")/.."

# `npx gangway` and `npm link` run it too. Reinstalling then would pull the packages from under a
# running gateway, and on Node 20 throw away the SQLite that was compiled for it.
case ${npm_command-} in exec | link) [ ! -e dist/core/cli/main.js ] || exit 0 ;; esac

# To install a git URL, npm runs `npm install` in a temporary clone, and then this script once more.
# Under -g, npm 10 and 11 let that inner install be global too, so it puts a link to the clone where
# Gangway is about to be unpacked. This puts a folder back.
#
# Dependencies that were being unpacked there meanwhile would be lost. npm holds them back for a package
# that has `bundleDependencies`, so package.json names one, which only the build uses. That has a price
# under -g: npm takes the optional dependencies of our dependencies for required ones. So package.json
# itself lists cpu-features, which needs a compiler, as optional. And `prepack` keeps the bundle out of
# a tarball, which has no need of it: with it, npm 10 fetches the binaries of every platform.
installed=${npm_config_global_prefix-}/lib/node_modules/gangway-mcp
if [ -n "${_PACOTE_NO_PREPARE_-}" ] && [ -L "$installed" ] &&
  [ "$(cd "$installed" && pwd -P)" = "$(pwd -P)" ]; then
  rm "$installed"
  mkdir "$installed"
  exit 0
fi

# That also leaves the clone without the tools that build it.
[ -d node_modules/typescript ] ||
  npm ci --include=dev --ignore-scripts --global=false --prefix . --no-audit --no-fund
node scripts/build.js
node_modules/.bin/tsc --noCheck
