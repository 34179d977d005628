#!/bin/sh
# Runs firmware on QEMU's mps2-an385 board: run.sh FIRMWARE [QEMU OPTIONS]
#
# The firmware can reach one address, 10.0.2.100:6379, which leads to 127.0.0.1:$REDIS_PORT.
# QEMU's own forwarding connects only once, so it starts a socat for each connection instead.
# The board and the network meet at hub 0, where further options can attach more hosts.
set -eu
firmware=$1
shift
# socat's standard error is the connection too, so it must not log there.
relay="socat -lf /dev/null FD:0,,shut-down TCP:127.0.0.1:${REDIS_PORT:-6379},,nodelay"
exec "${RESPLET_QEMU_ARM:-qemu-system-arm}" -machine mps2-an385 \
    -display none -monitor none -serial null -semihosting-config enable=on,target=native \
    -nic hubport,hubid=0,model=lan9118 \
    -netdev "user,id=user,restrict=on,ipv6=off,guestfwd=tcp:10.0.2.100:6379-cmd:$relay" \
    -netdev hubport,id=uplink,hubid=0,netdev=user \
    -kernel "$firmware" "$@"
