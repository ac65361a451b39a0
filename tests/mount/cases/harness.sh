# The checks themselves: other cases are only as good as these are at failing.

# verdict SCRIPT: prints `passed`, or why it would fail as a case.
verdict() {
    local inner
    inner=$(mktemp -d "$WORK/case.XXXXXX")
    mkdir "$inner/harness"
    CASE=$inner PATIENCE=1 bash -c '. "$TESTS/mount/lib/all.sh"; catch_failures
        stumbling() { false; echo text; }
        eval "$1"' inner "$1" >/dev/null || echo "status $?"
    if [[ -e $inner/harness/failures ]]; then
        cat "$inner/harness/failures"
    else
        echo passed
    fi
}

all_fail() {
    local script
    for script; do
        has '^FAILED: ' verdict "$script"
    done
}

test_a_status_that_bash_would_lose_fails_the_case() {
    all_fail 'false | cat' 'echo "$(false)"' 'cat <(false)' 'stumbling & wait' \
        'f() { local a=$(false); }; f' 'is "$(false)" true' '(fail hidden) 2>/dev/null || true'
}

test_a_check_stops_a_function_at_its_first_failure() {
    all_fail {'is text','differs other','has text','lacks other',eventually}' stumbling' \
        'eventually is text stumbling' 'eventually eval "false; true"' \
        'f() { echo "$(false)"; }; eventually f' 'f() { (stumbling) | cat; }; is text f'
}

test_a_negative_check_wants_its_own_reason() {
    all_fail 'refute is a false' 'refute program rig' 'refute false' 'refute test -e x' \
        'refute grep a missing' 'refute grep a <<<a' 'lacks a false' 'lacks "(" echo b' 'lacks a' \
        'lacks "[[:cntrl:]]" printf "a\0b"' 'differs a false' 'differs a true' 'differs a echo a' \
        'absent .' 'absent missing/file' 'absent /dev/null/file' 'has "" true' 'is ""' \
        'expect_status 1 is a false' 'expect_errno EIO cat missing' 'expect_failure "" false' \
        'expect_failure a sh -c "echo a >&2"' 'expect_failure a sh -c "echo a; exit 1"' \
        'expect_status 1 in_guest false' 'lacks a in_terminal true'
}

test_what_is_true_passes() {
    local script
    for script in 'refute grep a <<<b' 'lacks a echo b' 'differs a echo b' 'absent missing' \
        'expect_errno EIO,ENOENT cat missing' 'is a false || true' 'echo "$(false || true)"' \
        'f() { echo >>tries; is 3 grep -c "" tries; true; }; PATIENCE=20 eventually f'; do
        is passed verdict "$script"
    done
}

test_forms_that_hide_a_failure_are_refused() {
    local line
    for line in '    ! false' 'test ! -e "$BOX/a"' 'seq 9 | head -1' 'is "$(seq 9 | head -1)" x' \
        'seq 9 | grep -a -xq 1' 'function test_a {' 'test_a-b() {' '  test_a() {'; do
        put forms.sh "$line"
        all_fail 'check_forms forms.sh'
    done
    printf '%s\n' '! mounted || x' "in_guest 'a | head'" 'in_guest "a | head"' 'a || head' \
        'test_a() {' >forms.sh
    is passed verdict 'check_forms forms.sh'
}
