#!/usr/bin/env bash
# Gangway's SSH link: a private sshd on loopback, and a reverse tunnel to it.
# It runs in its own folder, which holds its settings and keys.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin
here=$PWD

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo -n "$@"; fi; }

# An update of the Bots' computer removes every package.
need_openssh() {
  command -v ssh >/dev/null && command -v sshd >/dev/null && return
  echo "Installing OpenSSH." >&2
  echo $$ >"$GANGWAY_HOME/run/installing"
  # The marker keeps the package from starting a server of its own, which would listen everywhere.
  # shellcheck disable=SC2016 # root's shell expands these
  as_root env PATH="$PATH" DEBIAN_FRONTEND=noninteractive sh -c '
    command -v sshd >/dev/null || { mkdir -p /etc/ssh && touch /etc/ssh/sshd_not_to_be_run; }
    apt="timeout 240 apt-get -qq -o DPkg::Lock::Timeout=120"
    $apt update; $apt install -y --no-install-recommends openssh-client openssh-server' </dev/null >&2 || {
    echo "OpenSSH is missing and could not be installed. Run 'sudo apt-get install openssh-server', or use the relay transport, which needs no root." >&2
    exit 1
  }
  rm -f "$GANGWAY_HOME/run/installing"
}

ssh_options=(
  -F /dev/null -p "$(<port)" -o BatchMode=yes -o ConnectTimeout=10 -o LogLevel=ERROR
  -o StrictHostKeyChecking=yes -o HostKeyAlias=gateway -o UpdateHostKeys=no
  -o UserKnownHostsFile=known_hosts -o GlobalKnownHostsFile=/dev/null
  -o IdentitiesOnly=yes -o IdentityAgent=none -i link_key
  -o ServerAliveInterval=5 -o ServerAliveCountMax=3
)

# sshd runs every command through the account's shell.
need_login_shell() {
  local shell
  shell=$(getent passwd "$(id -un)" | cut -d: -f7) || true
  "${shell:-/bin/sh}" -c 'exit 0' </dev/null >/dev/null 2>&1 && return
  echo "The login shell of $(id -un) is $shell, so sshd can run nothing. Run 'sudo usermod -s /bin/bash $(id -un)', or use the relay transport, which needs none." >&2
  exit 1
}

enrol() {
  need_login_shell
  ssh-keygen -q -t ed25519 -N '' -C '' -f host_key </dev/null
  ssh-keygen -q -t ed25519 -N '' -C '' -f link_key </dev/null
  echo "gateway $(<gateway-key)" >known_hosts
  echo "restrict $(<gateway-key)" >authorized_keys
  {
    cat
    printf '{"user":"%s","hostKey":"%s","linkKey":"%s"}\n' "$(id -un)" "$(<host_key.pub)" "$(<link_key.pub)"
  } | ssh "${ssh_options[@]}" -l enrol -- "$(<host)" enrol && return
  # ssh itself exits with 255. Any other status is the gateway's refusal, which has said why.
  [ $? != 255 ] || echo "Check that the gateway is running, and that its TCP port $(<port) is open to this computer." >&2
  exit 1
}

# OpenSSH penalises a connection that does not sign in, so ports are looked up and never tried.
in_use() { grep -qsi ":$(printf %04x "$1") [0-9a-f]*:0000 0A " /proc/net/tcp /proc/net/tcp6; }

write_sshd_config() {
  local pam=no
  if [ "$(id -u)" = 0 ]; then
    # Without PAM, sshd takes a locked password for a locked account.
    ! grep -qs '^root:!' /etc/shadow || pam=yes
  fi
  cat <<END
ListenAddress 127.0.0.1:$1
HostKey "$here/host_key"
AuthorizedKeysFile "$here/authorized_keys"
AllowUsers $(id -un)
AuthenticationMethods publickey
DisableForwarding yes
StrictModes no
UsePAM $pam
PidFile none
LogLevel ERROR
SetEnv "HOME=$HOME" "GANGWAY_HOME=$GANGWAY_HOME" "PATH=${PATH//[\"\\]/}"
END
}

dial() {
  local complaint
  # ControlMaster shares nothing here. It is how `ssh -N` is made to turn Nagle's algorithm off.
  complaint=$(ssh "${ssh_options[@]}" -N -o ExitOnForwardFailure=yes -o ControlMaster=yes \
    -o ControlPath=none -R "22:127.0.0.1:$1" -l "$(<computer)" -- "$(<host)" 2>&1) || true
  echo "$complaint" >&2 || true
  # The gateway has shown its key and refused ours. This status tells the keeper so.
  [[ $complaint != *'Permission denied (publickey)'* ]] || return 77
}

hold_tunnel() {
  local port sshd missing
  chmod 600 host_key link_key
  while port=$((20000 + RANDOM % 10000)) && in_use "$port"; do :; done
  write_sshd_config "$port" >sshd_config

  # sshd needs an empty folder to confine itself in, which others cannot write. Each system has its own.
  missing=$("$(command -v sshd)" -t -f sshd_config 2>&1 | tr -d '\r' | sed -n 's/^Missing privilege separation directory: //p') || true
  [ -z "$missing" ] || (umask 022 && mkdir -p "$missing")

  # The keeper ends both when this script ends.
  "$(command -v sshd)" -D -e -f "$here/sshd_config" &
  sshd=$!
  for _ in {1..200}; do
    in_use "$port" && break
    kill -0 "$sshd" 2>/dev/null || exit 1
    sleep 0.05
  done
  dial "$port" &
  wait -n
}

[ -r /proc/net/tcp ] || {
  echo "The SSH tunnel needs Linux. For this computer, use the relay transport." >&2
  exit 1
}
need_openssh
case $1 in
enrol) enrol ;;
run) hold_tunnel ;;
esac
