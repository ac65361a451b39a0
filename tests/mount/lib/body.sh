# body.sh SUITE NAME: calls one case. Any command that fails ends it.
set -eu
# shellcheck source=tests/mount/lib/all.sh
. "$TESTS/mount/lib/all.sh"
# shellcheck source=/dev/null
. "$TESTS/mount/cases/$1.sh"

catch_failures
check_forms "$TESTS/mount/cases/$1.sh"
cd "$WORK"
[[ -z $TRACE ]] || { exec {BASH_XTRACEFD}>&2 && set -x; }
"test_$2"
