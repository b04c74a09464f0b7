#!/bin/sh
# SPDX-License-Identifier: MIT
# install.sh install | uninstall, for mk/install.mk, which sets B, VERSION, PREFIX and DESTDIR.
# Both walk the one list at the end, so that they cannot disagree.
set -eu
umask 022

fail() {
	printf 'make %s: %s\n' "$action" "$1" >&2
	exit 1
}

# The path is written into LD_PRELOAD, modprobe's options and pkg-config's files, which cannot quote.
check_prefix() {
	case $PREFIX in
	*[[:space:][:cntrl:]:\"\'\\\$\#\|\&]*)
		fail "PREFIX has white space or one of :\"'\\\$#|& in it: choose another directory"
		;;
	/*) ;;
	*) fail "PREFIX is '$PREFIX': give an absolute path, such as /usr/local" ;;
	esac
	[ "$(printf %s "$keeper" | wc -c)" -le 255 ] ||
		fail "the module takes a keeper's path of up to 255 bytes: choose a shorter PREFIX"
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
		-name Kbuild -o -name Kconfig -o -name dkms.conf -o -name prepare \) \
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
	tree "src/tickwire-$VERSION" dkms.conf include/card include/uapi include/tickwire/nvme.h kernel
	rm -rf "$root/src/tickwire-$VERSION/kernel/nvme-tcp"
	tree "src/tickwire-nvme-tcp-$VERSION" include/tickwire/nvme.h kernel/*.h kernel/ulp/*.h \
		kernel/nvme-tcp
	[ "$action" != install ] || mv "$root/src/tickwire-nvme-tcp-$VERSION/kernel/nvme-tcp/dkms.conf" \
		"$root/src/tickwire-nvme-tcp-$VERSION"
	put 644 lib/udev/rules.d kernel/60-tickwire.rules
	make_file 644 lib/modprobe.d/tickwire.conf printf 'options tickwire keeper=%s\n' "$keeper"
}

# It builds QEMU's card and the guest's modules on first use, so it takes their sources along.
emulator() {
	tree share/tickwire dkms.conf include kernel lib/mirror lib/fast lib/feed \
		emu/tickwire_vm emu/card emu/logic emu/probe emu/cable emu/qemu
	# With -B, a run as root leaves no bytecode for a package manager to trip over.
	make_file 755 share/tickwire/emu/vm sed '1s/$/ -B/' emu/vm
	link bin/tickwire-vm ../share/tickwire/emu/vm
	make_file 755 libexec/tickwire/tickwire-vm-agent cat "$B/emu/agent"
	prune libexec/tickwire
}

manuals() {
	tree share/doc/tickwire README.md docs examples/*.c examples/*.sh examples/*.xml examples/*/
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
PREFIX=${PREFIX%/}
root=$DESTDIR$PREFIX
case $root in -*) root=./$root ;; esac
check_writable

commands
libraries
modules
emulator
manuals
