#!/bin/sh
# SPDX-License-Identifier: MIT
# deps.sh packages LIST   installs those of the file LIST that are missing
# deps.sh linters DIR     installs mk/deps.requirements in a virtual environment at DIR
set -eu

here=$(dirname "$0")

fail() {
	printf 'make deps: %s\n' "$@" >&2
	exit 1
}

missing_packages() {
	installed=$(dpkg-query --show --showformat '${db:Status-Status} ${Package}\n')
	sed 's/#.*//' "$list" | xargs -n 1 | while read -r package; do
		echo "$installed" | grep -qxF "installed $package" || printf '%s ' "$package"
	done
}

apt_get() {
	$sudo env DEBIAN_FRONTEND=noninteractive \
		apt-get -o DPkg::Lock::Timeout=300 -o Acquire::Retries=3 -q "$@"
}

install_packages() {
	list=$1
	command -v apt-get >/dev/null ||
		fail "there is no apt here: use a Debian 12 machine or container"
	missing=$(missing_packages)
	[ -n "$missing" ] || return 0

	cure="as root, run: apt-get update && apt-get install $missing"
	echo "make deps: installing $missing"
	sudo=
	if [ "$(id -u)" != 0 ]; then
		sudo=sudo
		if ! command -v sudo >/dev/null || ! sudo true; then
			fail "installing packages needs root, and sudo does not give it" "$cure"
		fi
	fi
	# One unreachable source fails the update, though the others may have all that we need.
	apt_get update || true
	# shellcheck disable=SC2086 # A list of words.
	apt_get install --yes --no-install-recommends $missing ||
		fail "apt could not install the packages: it needs the network and Debian 12" "$cure"
}

install_linters() {
	mkdir -p "$(dirname "$1")"
	exec 9>"$1.lock"
	flock 9
	[ ! -e "$1/installed" ] || return 0

	echo "make deps: installing the Python linters in $1"
	/usr/bin/python3 -m venv --clear "$1" ||
		fail "cannot make a virtual environment: install the package python3-venv"
	"$1/bin/pip" install --quiet --disable-pip-version-check -r "$here/deps.requirements" ||
		fail "pip could not install mk/deps.requirements: check the network and pip's settings"
	touch "$1/installed"
}

case "$# ${1-}" in
"2 packages") install_packages "$2" ;;
"2 linters") install_linters "$2" ;;
*) fail "usage: $0 packages LIST | linters DIR" ;;
esac
