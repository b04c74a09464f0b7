#!/bin/bash
# SPDX-License-Identifier: MIT
# beside.sh LOG FIRST SECOND: runs two shell commands at once, and fails if either does. The first
# gets only the processor time that the second leaves, and the second's output follows the first's.
set -u
log=$1

sh -c "$3" >"$log" 2>&1 &
second=$!
trap 'pkill -TERM --parent "$second"; exit 130' INT TERM

nice -n 19 sh -c "$2"
first_status=$?
tail --lines=+1 --follow --pid="$second" "$log"
wait "$second" || exit
if ((first_status)); then
	echo "'$2' failed, further up" >&2
fi
exit "$first_status"
