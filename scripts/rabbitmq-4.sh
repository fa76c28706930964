#!/usr/bin/env bash
# Gives the tests and benchmarks RabbitMQ 4, which Debian 12 lacks, from a small Debian testing in a folder
# of its own (RABBITMQ4_ROOT). test/support/rabbitmq.ts starts brokers through it.
#
#   rabbitmq-4.sh install              needs root and debootstrap, and takes about 350 MB
#   rabbitmq-4.sh is-installed
#   rabbitmq-4.sh exec PROGRAM [ARG…]  becomes that program, with the folder as its root
set -euo pipefail
PATH=$PATH:/usr/sbin
root=${RABBITMQ4_ROOT:-/opt/leveret-rabbitmq-4}

is_installed() {
  [[ -e $root/installed ]]
}

install_root() {
  export DEBIAN_FRONTEND=noninteractive
  # Left by debootstrap while it works, so an install that was cut short is taken up again.
  if [[ ! -x $root/usr/bin/apt-get || -d $root/debootstrap ]]; then
    debootstrap --variant=minbase testing "$root"
  fi
  # The package would start a broker on the usual ports.
  printf '#!/bin/sh\nexit 101\n' >"$root/usr/sbin/policy-rc.d"
  chmod +x "$root/usr/sbin/policy-rc.d"
  cp /etc/hosts /etc/resolv.conf "$root/etc/"
  chroot "$root" apt-get install --yes --no-install-recommends rabbitmq-server
  chroot "$root" apt-get clean
  touch "$root/installed"
}

# The temporary folder has the same path inside, so that the caller's paths hold. The mounts are private
# to the program and end with it.
exec_inside() {
  if ! is_installed; then
    echo "RabbitMQ 4 is not installed (nothing in $root). Run scripts/install-system-packages.sh" >&2
    exit 1
  fi
  local namespaces=(--mount)
  ((EUID == 0)) || namespaces+=(--map-root-user)
  exec unshare "${namespaces[@]}" bash -ec '
    for folder in /proc /sys /dev "${TMPDIR:-/tmp}"; do
      mkdir -p "$0$folder"
      mount --rbind "$folder" "$0$folder"
    done
    exec chroot "$0" "$@"' "$root" "$@"
}

case ${1:-} in
  install) install_root ;;
  is-installed) is_installed ;;
  exec) exec_inside "${@:2}" ;;
  *)
    echo "usage: $0 install | is-installed | exec PROGRAM [ARG…]" >&2
    exit 2
    ;;
esac
