#!/bin/sh
# Runs firmware on QEMU's mps2-an385 board: run.sh FIRMWARE [QEMU OPTIONS]
#
# The firmware can reach one address, 10.0.2.100:6379, which leads to 127.0.0.1:$REDIS_PORT.
# Each of $MORE_PORTS, a cluster's for instance, leads from that address to the same port there.
# QEMU's own forwarding connects only once, so it starts a socat for each connection instead.
# The board and the network meet at hub 0, where further options can attach more hosts.
# If $DEVICE_NAME is set, it is the firmware's first argument.
set -eu
firmware=$1
shift
# socat's standard error is the connection too, so it must not log there.
forward() {
    echo "guestfwd=tcp:10.0.2.100:$1-cmd:socat -lf /dev/null FD:0,,shut-down TCP:127.0.0.1:$2,,nodelay"
}
forwards=$(forward 6379 "${REDIS_PORT:-6379}")
for port in ${MORE_PORTS:-}; do
    forwards="$forwards,$(forward "$port" "$port")"
done
exec "${RESPLET_QEMU_ARM:-qemu-system-arm}" -machine mps2-an385 \
    -display none -monitor none -serial null \
    -semihosting-config "enable=on,target=native${DEVICE_NAME:+,arg=$DEVICE_NAME}" \
    -nic hubport,hubid=0,model=lan9118 \
    -netdev "user,id=user,restrict=on,ipv6=off,$forwards" \
    -netdev hubport,id=uplink,hubid=0,netdev=user \
    -kernel "$firmware" "$@"
