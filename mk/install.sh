#!/bin/sh
# SPDX-License-Identifier: MIT
# install.sh install | uninstall, for mk/install.mk, which sets B, VERSION, PREFIX and DESTDIR.
# Both walk the one list at the end, so that they cannot disagree.
set -eu
umask 022

# The directories under PREFIX that are ours alone.
MODULE=src/tickwire-$VERSION
NVME_TCP=src/tickwire-nvme-tcp-$VERSION
EMULATOR=share/tickwire
MANUAL=share/doc/tickwire

fail() {
	printf 'make %s: %s\n' "$action" "$1" >&2
	exit 1
}

# The path is written into LD_PRELOAD, modprobe's options and pkg-config's files, which cannot quote.
check_prefix() {
	case $PREFIX in
	*[[:space:][:cntrl:]:\;\"\'\\\$\#\|\&]*)
		fail "PREFIX has white space or one of :;\"'\\\$#|& in it: choose another directory"
		;;
	/*) ;;
	*) fail "PREFIX is '$PREFIX': give an absolute path, such as /usr/local" ;;
	esac
	[ "$(printf %s "$keeper" | wc -c)" -le 255 ] ||
		fail "the module takes a keeper's path of up to 255 bytes: choose a shorter PREFIX"
}

# Some shells leave the tilde in NAME=~/stage alone, and a directory called ~ is a trap.
check_destdir() {
	case $DESTDIR in
	\~*) fail "DESTDIR is '$DESTDIR': write \$HOME in place of ~" ;;
	esac
}

# Both actions empty these directories, and src/tickwire-VERSION is where a release is unpacked too.
check_no_checkout() {
	cure='move it, or choose another PREFIX'
	[ ! -e "$root/mk/install.sh" ] || fail "$root is a checkout: choose another PREFIX"
	for name in "$MODULE" "$NVME_TCP" "$EMULATOR" "$MANUAL"; do
		[ -d "$root/$name" ] || continue
		case $(pwd -P)/ in
		"$(realpath "$root/$name")"/*) fail "this checkout would go with $root/$name: $cure" ;;
		esac
		if [ -e "$root/$name/Makefile" ] || [ -e "$root/$name/.git" ]; then
			fail "$root/$name is a checkout, and would be deleted: $cure"
		fi
	done
}

# We use the vendor's names, and its software has the same default PREFIX.
check_no_vendor() {
	for name in bin/exasock lib/libexanic.a; do
		[ ! -s "$root/$name" ] || grep -q tickwire "$root/$name" ||
			fail "$root/$name is not tickwire's: remove its software, or choose another PREFIX"
	done
}

check_writable() {
	existing=$root/
	while [ ! -e "$existing" ]; do
		existing=$(dirname -- "$existing")
	done
	[ -w "$existing" ] || fail "cannot write to $existing: use sudo, or a PREFIX of your own"
}

# put MODE DIRECTORY FILE...
put() {
	mode=$1 directory=$root/$2
	shift 2
	if [ "$action" = install ]; then
		install -D -m "$mode" -t "$directory" "$@"
	else
		for file; do
			rm -f "$directory/${file##*/}"
		done
	fi
}

# make_file MODE PATH COMMAND...: the file holds what the command prints.
make_file() {
	mode=$1 path=$root/$2
	shift 2
	rm -f "$path"
	[ "$action" = install ] || return 0
	mkdir -p "${path%/*}"
	"$@" >"$path"
	chmod "$mode" "$path"
}

# link PATH TARGET
link() {
	rm -f "$root/$1"
	[ "$action" = install ] || return 0
	mkdir -p "$root/${1%/*}"
	ln -s "$2" "$root/$1"
}

# tree DIRECTORY PATH...: a directory that is ours alone, with sources placed as they are here.
# It is emptied first, since a file of an older version would be compiled with the rest.
tree() {
	directory=$root/$1
	shift
	rm -rf "$directory"
	[ "$action" = install ] || return 0
	mkdir -p "$directory"
	find "$@" -type f ! -name '*.mod.c' ! -name '.*' \( -name '*.[ch]' -o -name '*.py' -o \
		-name '*.md' -o -name '*.svg' -o -name '*.xml' -o -name '*.sh' -o -name '*.patch' -o \
		-name '*.config' -o -name Kbuild -o -name Kconfig -o -name dkms.conf -o \
		-name prepare -o -name LICENSE \) \
		-exec cp --parents -t "$directory" {} +
	chmod -R u=rwX,go=rX "$directory"
}

# A directory that others may share goes only if it is empty.
prune() {
	[ "$action" = install ] || [ ! -d "$root/$1" ] || rmdir --ignore-fail-on-non-empty "$root/$1"
}

native_pc() {
	sed -e '/^#/d' -e "s|@VERSION@|$VERSION|" -e "s|@INCLUDEDIR@|$PREFIX/include|" \
		-e "s|@LIBDIR@|$PREFIX/lib|" lib/native/tickwire.pc.in
}

# other_pc NAME DESCRIPTION FURTHER_LIBRARIES
other_pc() {
	native_pc | sed -e "s/^Name: .*/Name: $1/" -e "s/^Description: .*/Description: $2/" \
		-e "s/-ltickwire\$/-l$1$3/"
}

commands() {
	put 755 bin "$B/bin/tickwire" "$B/bin/exasock"
	put 755 libexec/tickwire "$B/bin/tickwire-keeper"
	put 644 lib "$B/lib/libtickwire-preload.so" "$B/lib/libtickwire-trace.so"
	link lib/exasock/libexasock_preload.so ../libtickwire-preload.so
	link lib/exasock/libexasock_ext.so.1 ../libexasock_ext.so.1
	prune lib/exasock
}

libraries() {
	for name in libtickwire libexasock_ext; do
		put 644 lib "$B/lib/$name.so.1"
		link "lib/$name.so" "$name.so.1"
	done
	for name in libtickwire libtickwire-raw libtickwire-feed libexanic; do
		put 644 lib "$B/lib/$name.a"
	done
	for name in tickwire exasock exanic; do
		put 644 "include/$name" "include/$name"/*.h
		prune "include/$name"
	done
	make_file 644 lib/pkgconfig/tickwire.pc native_pc
	make_file 644 lib/pkgconfig/tickwire-raw.pc other_pc tickwire-raw 'Raw frames and steering' ''
	make_file 644 lib/pkgconfig/tickwire-feed.pc other_pc tickwire-feed \
		'Mirrored TCP and FAST market data' ' -ltickwire-raw -lexpat'
}

modules() {
	tree "$MODULE" dkms.conf include/card include/uapi include/tickwire/nvme.h kernel
	rm -rf "$root/$MODULE/kernel/nvme-tcp"
	tree "$NVME_TCP" include/tickwire/nvme.h kernel/*.h kernel/ulp/*.h kernel/nvme-tcp
	[ "$action" != install ] || mv "$root/$NVME_TCP/kernel/nvme-tcp/dkms.conf" "$root/$NVME_TCP"
	put 644 lib/udev/rules.d kernel/60-tickwire.rules
	make_file 644 lib/modprobe.d/tickwire.conf printf 'options tickwire keeper=%s\n' "$keeper"
}

# It builds QEMU's card and the guest's modules on first use, so it takes their sources along.
emulator() {
	tree "$EMULATOR" dkms.conf include kernel lib/base lib/mirror lib/fast lib/feed \
		emu/tickwire_vm emu/card emu/logic emu/probe emu/cable emu/qemu
	# With -B, a run as root leaves no bytecode for a package manager to trip over.
	make_file 755 "$EMULATOR/emu/vm" sed '1s/$/ -B/' emu/vm
	link bin/tickwire-vm "../$EMULATOR/emu/vm"
	make_file 755 libexec/tickwire/tickwire-vm-agent cat "$B/emu/agent"
	prune libexec/tickwire
}

manuals() {
	tree "$MANUAL" README.md CONTRIBUTING.md LICENSE docs \
		examples/*.c examples/*.sh examples/*.xml examples/*/
	for page in docs/man/*.[0-9]; do
		[ ! -e "$page" ] || put 644 "share/man/man${page##*.}" "$page"
	done
	for script in tools/completion/*; do
		[ ! -e "$script" ] || put 644 share/bash-completion/completions "$script"
	done
}

action=${1-}
case $action in
install | uninstall) ;;
*) fail "usage: $0 install | uninstall" ;;
esac
keeper=${PREFIX%/}/libexec/tickwire/tickwire-keeper
check_prefix
check_destdir
PREFIX=${PREFIX%/}
root=$DESTDIR$PREFIX
case $root in -*) root=./$root ;; esac
check_no_checkout
check_no_vendor
check_writable
[ "$action" = install ] || [ -e "$root/bin/tickwire" ] ||
	printf 'make uninstall: there is no %s. Is PREFIX as it was?\n' "$root/bin/tickwire" >&2

commands
libraries
modules
emulator
manuals
