# supervise.sh SUITE NAME LIMIT: runs a case inside its namespaces, then checks what it left.
set -u
# shellcheck source=tests/mount/lib/all.sh
. "$TESTS/mount/lib/all.sh"

mount --bind "$BUILD/bin" /usr/local/bin && ip link set lo up || exit 1

run_body() {
    env --default-signal setsid bash "$TESTS/mount/lib/body.sh" "$1" "$2" &
    local body=$! ended status
    sleep "$3" &
    wait -n -p ended
    status=$?
    if ((ended != body)); then
        echo "still running after $3 s:"
        ps -eo pid,stat,wchan:20,args | cut -c1-160
        status=1
    fi
    # Before the jobs are killed, which they would take for a failure.
    [[ ! -e $HARNESS/failures ]] || { cat "$HARNESS/failures" && status=1; }
    pkill -KILL --session "$body"
    return "$status"
}

# Runs in a subshell, as a failed check exits.
check_leftovers() (
    : >"$HARNESS/failures"
    trap '[[ ! -s $HARNESS/failures ]] || cat "$HARNESS/failures"' EXIT
    catch_failures
    [[ ! -e $HARNESS/fake ]] || { fake clear; fake up; }
    for record in "$HARNESS"/mounts/*; do
        [[ ! -e $record ]] || unmount "$CASE/${record##*/}"
    done
    refute grep " $CASE/.* fuse\.miosafs " /proc/self/mounts
    eventually refute pgrep -a '^miosafs'
    if [[ -e $HARNESS/fake ]]; then
        expect_equal "$(fake terminals)" '' 'terminals left on the service'
        expect_equal "$(<"$HARNESS/fake.log")" '' "the fake server's own errors"
    fi
)

show() {
    [[ -s $1 ]] || return 0
    echo "--- ${1##*/}"
    tail -n "$2" "$1" | cut -c1-300 | cat -v
}

run_body "$@" >"$HARNESS/output" 2>&1
status=$?
if ((status == 77)); then
    tail -n 1 "$HARNESS/output"
    exit 77
fi
if ((status != 0)); then
    timeout -s KILL 2 cat "$MNT/.miosa/errors" >"$HARNESS/errors" 2>/dev/null
    [[ ! -e $HARNESS/fake ]] ||
        fake log | jq -r '"\(.route) \(.name // "") \(.answer)"' | uniq -c >"$HARNESS/requests"
fi
check_leftovers >"$HARNESS/leftovers" 2>&1 # not in a condition, where failures are ignored
status=$((status || $?))
# Beside ASan, gcc's UBSan writes to stderr whatever log_path says.
for file in "$CASE"/fake/*/tmp/sanitizer.*; do
    [[ ! -e $file ]] || cp "$file" "$HARNESS"
done
if compgen -G "$HARNESS/sanitizer.*" >/dev/null ||
    grep -qs ': runtime error: ' "$HARNESS"/{output,*.log}; then
    status=1
fi
((status == 0)) && exit 0

show "$HARNESS/output" 60
for file in "$HARNESS"/{leftovers,errors,requests,*.log}; do
    show "$file" 15
done
for file in "$HARNESS"/sanitizer.*; do
    [[ ! -e $file ]] || head -n 40 "$file"
done
exit 1
