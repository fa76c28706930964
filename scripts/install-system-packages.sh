#!/usr/bin/env bash
# Installs the Debian packages that `npm run test:system` and `npm run bench` need, if any is missing.
set -euo pipefail

packages=(rabbitmq-server python3-pika python3-celery python3-stomp mosquitto mosquitto-clients chromium
  etcd-server etcd-client iproute2 nftables debootstrap)

if ! command -v dpkg-query >/dev/null; then
  echo "This script needs Debian or Ubuntu. It installs: ${packages[*]}" >&2
  exit 1
fi

missing=()
for package in "${packages[@]}"; do
  status=$(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null || true)
  [[ $status == installed ]] || missing+=("$package")
done

as_root() {
  if ((EUID == 0)); then "$@"; else sudo --preserve-env=RABBITMQ4_ROOT "$@"; fi
}

install_rabbitmq_4() {
  local script=${BASH_SOURCE%/*}/rabbitmq-4.sh
  "$script" is-installed || as_root "$script" install
}

if ((${#missing[@]} == 0)); then
  install_rabbitmq_4
  exit
fi

# The tests start their own brokers. Debian would also start system ones on the usual ports, unless a
# policy forbids it. A policy that is already there belongs to the machine and is left alone.
policy=/usr/sbin/policy-rc.d
if [[ ! -e $policy ]]; then
  trap 'as_root rm -f "$policy"' EXIT
  printf '#!/bin/sh\nexit 101\n' | as_root tee "$policy" >/dev/null
  as_root chmod +x "$policy"
fi

as_root apt-get update
as_root env DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends "${missing[@]}"

# Nor should they come up at the next boot. One that was installed before is not touched.
for package in rabbitmq-server mosquitto etcd-server; do
  [[ " ${missing[*]} " == *" $package "* ]] || continue
  service=${package/etcd-server/etcd}
  if [[ -d /run/systemd/system ]]; then
    as_root systemctl disable --now "$service"
  else
    as_root invoke-rc.d "$service" stop || true
    as_root update-rc.d "$service" disable || true
  fi
done

install_rabbitmq_4
