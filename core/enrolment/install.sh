#!/bin/sh
# Links this computer to a Gangway gateway. `gangway enroll` prints the command that runs it, with the
# link's settings as NAME=VALUE arguments and a one-time secret in GANGWAY_SECRET.
set -eu
umask_before=$(umask)
umask 077
secret=$GANGWAY_SECRET
unset GANGWAY_SECRET

fail() {
  echo "gangway: $*" >&2
  exit 1
}

node -e 'process.exit(parseInt(process.versions.node) < 20 ? 1 : 0)' 2>/dev/null ||
  fail "Node 20.19 or newer is not on PATH. Get it from https://nodejs.org/en/download, since a distribution's own may be older, then run this again."

if [ -z "${GANGWAY_HOME-}" ]; then
  # Some hosted computers keep only ~/cli-config when they are updated.
  if [ -d ~/cli-config ]; then GANGWAY_HOME=~/cli-config/gangway; else GANGWAY_HOME=~/.gangway; fi
fi
mkdir -p "$GANGWAY_HOME"
GANGWAY_HOME=$(cd -P "$GANGWAY_HOME" && pwd)
case $GANGWAY_HOME in
*[\"\`%\\]*) fail "$GANGWAY_HOME has a character that sshd cannot take. Export another GANGWAY_HOME." ;;
esac
export GANGWAY_HOME
mkdir -p "$GANGWAY_HOME/bin" "$GANGWAY_HOME/run/asks"

# The new link is made beside the old one, which stays as it is unless the gateway accepts this one.
staged=$(mktemp -d "$GANGWAY_HOME/link.XXXXXX")
trap 'rm -rf "$staged"' EXIT
cd "$staged"
for setting in "$@"; do printf '%s\n' "${setting#*=}" >"${setting%%=*}"; done
node -p 'path.dirname(process.execPath)' >node-folder
printf '%s\n' "$HOME" >user-home
echo '{ "type": "commonjs" }' >package.json
decode() { node -e 'process.stdout.write(Buffer.from(fs.readFileSync(0, "utf8"), "base64"))'; }
decode >./link <<'END'
@LINK@
END
decode >keeper <<'END'
@KEEPER@
END
decode >keeper.cjs <<'END'
@KEEPER_PROGRAM@
END
decode >keeper-version <<'END'
@KEEPER_VERSION@
END
chmod 700 link keeper

# shellcheck disable=SC2016 # this is JavaScript
application=$(SECRET=$secret node -p '
  const { SECRET: secret, GANGWAY_HOME: home, HOME } = process.env
  const file = path.resolve(HOME, fs.readFileSync("identity-file", "utf8").trim().replace(/^~/, "."))
  const machineId = child_process.execFileSync(process.execPath, ["keeper.cjs", "identify", file]).toString().trim()
  JSON.stringify({ secret, machineId, home })')
printf '%s\n' "$application" | ./link enrol || fail "Enrolment failed, and nothing was changed."

cd "$GANGWAY_HOME"
[ ! -e bin/keeper ] || sh bin/keeper stop >/dev/null
mv "$staged/keeper" "$staged/keeper.cjs" bin/
rm -rf link upgrade
mv "$staged" link
# On macOS, the `stop` of 0.2.0 stopped nothing.
bin/keeper stop >/dev/null
echo "Enrolled as $(cat link/computer). After a restart or an update, run: $GANGWAY_HOME/bin/keeper ensure"
echo "To start it at each login, run: $GANGWAY_HOME/bin/keeper autostart"

umask "$umask_before"
bin/keeper ensure
