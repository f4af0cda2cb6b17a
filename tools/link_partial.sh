#!/bin/bash
# Links a development build whose parts are not all written: a qw_ function that is missing is
# listed, and stops the program if it is called. Usage: link_partial.sh LINK COMMAND...
missing=$("$@" -Wl,--no-undefined 2>&1) && exit 0
names=$(grep -o "undefined reference to \`qw_[a-z0-9_]*" <<<"$missing" | cut -d'`' -f2 | sort -u)
[ -n "$names" ] || exec "$@"
echo "missing:" $names | cut -c1-400
traps=$(mktemp --suffix=.c)
trap 'rm -f "$traps"' EXIT
for name in $names; do
    echo "void $name(void) { __builtin_puts(\"$name is missing\"); __builtin_abort(); }"
done >"$traps"
"$@" "$traps"
