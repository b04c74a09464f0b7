#!/bin/sh
# SPDX-License-Identifier: MIT
# Starts Linux's own NVMe/TCP target on a RAM disk, in a guest of `emu/vm --crossover`:
#
#	examples/nvme-target.sh [MIB]
#	nvme connect -t tcp -a 10.10.0.100 -n nqn.2026-01.org.example:tickwire
#
# tw1 moves to the network namespace `target` and takes that address, so that traffic from tw0 has
# to cross the cable. The disk is /dev/ram0, of 64 MiB by default.
set -eu

ADDRESS=10.10.0.100
NQN=nqn.2026-01.org.example:tickwire
NVMET=/sys/kernel/config/nvmet

fail() {
	echo "nvme-target.sh: $*" >&2
	exit 1
}

mebibytes=${1:-64}
case $#:$mebibytes in
[01]:0* | [01]:*[!0-9]* | [!01]*) fail "usage: nvme-target.sh [MIB], where MIB is 1 or more" ;;
esac
[ -e /run/tickwire-vm ] || fail "this changes the network: run it under 'emu/vm --crossover'"
[ ! -e $NVMET/ports/1 ] || fail "the target has been started already"
[ -e /sys/class/net/tw1 ] || fail "there is no tw1: run tickwire-vm-driver first"
[ ! -e /sys/module/brd ] || fail "the RAM disks exist already: run 'rmmod brd' first"

modprobe brd rd_nr=1 rd_size=$((mebibytes * 1024))
modprobe nvmet-tcp
[ -d $NVMET ] || mount -t configfs none /sys/kernel/config

ip -batch - <<END
netns add target
link set tw1 netns target
END
# nsenter, because `ip netns exec` mounts a new /sys, without configfs. The target listens in the
# namespace of whoever links the subsystem to the port.
nsenter --net=/run/netns/target sh -eu <<END
echo 1 >/proc/sys/net/ipv6/conf/tw1/disable_ipv6
ip address add $ADDRESS/24 dev tw1
ip link set tw1 up
cd $NVMET
mkdir subsystems/$NQN subsystems/$NQN/namespaces/1 ports/1
echo 1 >subsystems/$NQN/attr_allow_any_host
echo /dev/ram0 >subsystems/$NQN/namespaces/1/device_path
echo 1 >subsystems/$NQN/namespaces/1/enable
echo tcp >ports/1/addr_trtype
echo ipv4 >ports/1/addr_adrfam
echo $ADDRESS >ports/1/addr_traddr
echo 4420 >ports/1/addr_trsvcid
ln -s $NVMET/subsystems/$NQN ports/1/subsystems
END
