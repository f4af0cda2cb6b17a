#!/bin/sh
# Installs a list of Python packages into .venv, making that first if need be, and any Debian
# packages whose programs are missing.
#
#     tools/set_up.sh REQUIREMENTS [PROGRAM:DEBIAN_PACKAGE...]
set -eu

install_debian() {
    as_root=
    [ "$(id -u)" = 0 ] || as_root=sudo
    if command -v apt-get >/dev/null && $as_root apt-get update -qq &&
        $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@" >/dev/null
    then
        return
    fi
    echo "Install these with your system's package manager, then try again: $*" >&2
    exit 1
}

requirements=$1
shift
missing=
for pair in "$@"; do
    command -v "${pair%%:*}" >/dev/null || [ -e "${pair%%:*}" ] || missing="$missing ${pair#*:}"
done
python3 -c 'import ensurepip' 2>/dev/null || missing="$missing python3-venv"
# shellcheck disable=SC2086 # the list is meant to split
[ -z "$missing" ] || install_debian $missing

[ -x .venv/bin/pip ] || python3 -m venv .venv
# Byte-compiling all that is installed takes longer than installing it.
.venv/bin/pip install --quiet --disable-pip-version-check --no-compile -r "$requirements"
