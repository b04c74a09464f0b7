#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: run.sh TARGET replay            runs every input of the target's corpus
#        run.sh TARGET search SECONDS    fuzzes, then packs the fewest inputs that reach as much
set -euo pipefail

target=$1
name=$(basename "$target")
pack=$(dirname "$0")/corpus/$name.tar.xz
work=$target.work
log=$work/$2.log
# An input that takes this long has found a livelock.
limits=(-timeout=60 -max_len=1024 "-artifact_prefix=$work/")

# The log is long, so it is shown only if the run fails.
run() {
	"$target" "${limits[@]}" "$@" >>"$log" 2>&1 && return
	tail -n 60 "$log" >&2
	echo "$name failed. To run that input again: $target FILE" >&2
	exit 1
}

unpack() {
	mkdir -p "$1"
	tar -xf "$pack" -C "$1"
}

# With no dates or owners, the same inputs make the same file.
repack() {
	tar -C "$1" --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner --mode=u=rwX,go=rX \
		-cJf "$work/pack" .
	mv "$work/pack" "$pack"
}

mkdir -p "$work"
rm -rf "$log" "$work/kept"
case $2 in
replay)
	unpack "$work/kept"
	run -runs=0 "$work/kept"
	;;
search)
	# What a run has found stays here, so that it is not lost if the run ends in a failure.
	unpack "$work/found"
	run -entropic=0 -len_control=10 "-max_total_time=$3" "$work/found"
	echo "$name: $(grep '^Done' "$log")"
	mkdir "$work/kept"
	run -merge=1 "$work/kept" "$work/found"
	repack "$work/kept"
	rm -rf "$work/found"
	;;
*)
	echo "run.sh: '$2' is neither replay nor search" >&2
	exit 2
	;;
esac
echo "$name: $(find "$work/kept" -type f | wc -l) inputs in the corpus, and none fails"
