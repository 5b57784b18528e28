#!/bin/sh
# Runs Gangway's keeper, which is the Node program beside this file.
set -eu
self=$0
while [ -L "$self" ]; do
  target=$(readlink "$self")
  case $target in /*) self=$target ;; *) self=$(dirname "$self")/$target ;; esac
done
folder=$(cd -P "$(dirname "$self")" && pwd)
GANGWAY_HOME=$(dirname "$folder")
PATH=$PATH:$(cat "$GANGWAY_HOME/link/node-folder")
export GANGWAY_HOME PATH
# The Node on PATH may be too old, and the one from enrolment may have been removed since.
node=$(cat "$GANGWAY_HOME/link/node-folder")/node
[ -x "$node" ] || node=node
exec "$node" "$folder/keeper.cjs" "$@"
