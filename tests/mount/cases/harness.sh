# The harness itself: other cases are only as good as it is at failing.

# verdict SCRIPT: prints `passed`, or why it would fail as a case.
verdict() {
    local inner
    inner=$(mktemp -d "$WORK/case.XXXXXX")
    mkdir "$inner/harness"
    CASE=$inner WAIT_MAX=1 bash -c '. "$TESTS/mount/lib/all.sh"; catch_failures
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
        'f() { echo >>tries; is 3 grep -c "" tries; true; }; WAIT_MAX=20 eventually f'; do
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

fake_belongs_to_the_case() {
    local pid namespace
    start_fake
    pid=$(<"$HARNESS/fake.pid")
    for namespace in user mnt net pid; do
        is "$(readlink "/proc/self/ns/$namespace")" readlink "/proc/$pid/ns/$namespace"
    done
    is "1 $pid" xargs <<<"$(ps -o ppid=,sid= -p "$pid")"
    is "$HARNESS/fake.log" readlink "/proc/$pid/fd/2"
    mount_fake
    # Signals 1 to 28 only: the rest are libc's own.
    has '^SigIgn:.*0{7}$' in_guest 'cat /proc/self/status'
}

test_a_forked_fake_belongs_to_its_case() {
    fake_belongs_to_the_case
}

test_so_does_one_that_starts_without_the_fork_server() {
    FAKE_FORKSERVER='' fake_belongs_to_the_case
}

test_the_fork_server_passes_on_a_status_and_no_ignored_signal() {
    local script='. "$TESTS/mount/lib/all.sh"; start_fake
        cat "/proc/$(<"$HARNESS/fake.pid")/status"'
    mkdir harness
    CASE=$WORK expect_status 3 env --ignore-signal=QUIT \
        /usr/bin/python3 "$TESTS/fake/forkserver.py" bash -c "$script; exit 3" >status
    has '^SigIgn:.*0$' cat status
    kill "$(<harness/fake.pid)"
}

test_a_case_is_skipped_only_if_it_cannot_have_namespaces() {
    expect_status 1 "$TESTS/mount/isolate" "$BUILD" harness no_such_case >said
    mount --bind /bin/false "$(type -P unshare)"
    expect_status 77 "$TESTS/mount/isolate" "$BUILD" harness no_such_case
}

test_a_quick_run_leaves_out_only_twins_and_the_slow_files() {
    printf '%s\n' 'test_a() {' '# backends: plain' 'test_b() {' '# backends of all: channel plain' \
        'test_c() {' >some.sh
    put sweep.sh 'test_d() {'
    "$TESTS/mount/list-cases" list some.sh sweep.sh
    is $'a\nb__plain\nc' sed -nE 's/^Test\(\w+, (\w+)\).*/\1/p' list
    is $'c__plain\nd' sed -nE 's/^Test\(\w+, (\w+), .*FULL_ONLY.*/\1/p' list
    expect_failure 'no mount case ran' env QUICK=1 "$BUILD/mount-tests" --filter 'soak/*'
}

# ending_of SCRIPT [ARGUMENT...]: runs a copy of scripts/test or .ci/run, and prints its status and
# its output. The linters exit with $LINT. meson reports $RESULTS, and notes the value of QUICK.
ending_of() {
    local status=0
    mkdir -p project/{.ci,scripts,build-test/meson-logs} bin
    cp "$TESTS/../scripts/test" project/scripts
    cp "$TESTS/../.ci/run" project/.ci
    put project/scripts/install-packages '#!/bin/sh'
    put project/scripts/lint $'#!/bin/sh\necho linted; exit "${LINT:-0}"'
    put bin/meson '#!/bin/sh
        [ "$1" = test ] || exit 0
        echo "quick=$QUICK"
        printf "%s\n" "$RESULTS" | tee build-test/meson-logs/testlog.json | grep -c FAIL >count
        [ "$(cat count)" = 0 ]'
    chmod +x project/scripts/* bin/meson
    PATH=$WORK/bin:$PATH "project/$1" "${@:2}" &>said || status=$?
    echo "$status $(paste -sd '|' said)"
}

test_the_script_ends_with_what_failed_and_what_it_left_out() {
    local passed='{"name": "miosafs / mount", "result": "OK"}'
    local unit='{"name": "unit", "result": "FAIL", "stderr": "[PASS] a::b\n[FAIL] a::c"}'
    export RESULTS=$passed
    has '^0 quick=1\|linted\|Left out: [^|]*--full[^|]*$' ending_of scripts/test
    QUICK=1 is '0 quick=|linted' ending_of scripts/test --full
    is '0 quick=|linted' ending_of .ci/run
    has '^2 usage' ending_of scripts/test --ful
    LINT=1 has '^1 .*\|FAILED: the linters[^|]*\|Left out' ending_of scripts/test
    RESULTS=$passed$unit is \
        '1 quick=|linted|[FAIL] unit|[FAIL] a::c|FAILED: the tests above' ending_of .ci/run
    RESULTS='' is '1 quick=|linted|FAILED: the mount cases did not run' ending_of .ci/run
}

# tidied: the files that a copy of scripts/lint gives to clang-tidy.
tidied() {
    PATH=$WORK/bin:$PATH project/scripts/lint build >said
    sed -n 's|^tidy \(\./\)\?||p' said | sort | xargs
}

test_a_quick_lint_tidies_what_a_change_can_affect() {
    mkdir -p project/{scripts,src} bin
    cp "$TESTS/../scripts/lint" project/scripts
    touch project/src/{a.c,b.c,shared.h} project/.clang-tidy
    put project/scripts/check-layers '#!/bin/sh'
    for tool in clang-format-19 shellcheck flake8; do put "bin/$tool" '#!/bin/sh'; done
    put bin/clang-tidy-19 $'#!/bin/sh\nfor last; do :; done; echo "tidy $last"'
    put bin/ninja '#!/bin/sh
        printf "a.o: #deps 2\n    ../src/a.c\n    ../src/shared.h\n\nb.o: #deps 1\n    ../src/b.c\n"'
    chmod +x project/scripts/* bin/*
    export QUICK=1
    is 'src/a.c src/b.c' tidied 2>/dev/null # there is no repository yet
    git -C project init -q
    git -C project add .
    git -C project -c user.name=test -c user.email=test@localhost commit -qm first
    is '' tidied
    QUICK='' is 'src/a.c src/b.c' tidied
    echo >project/src/shared.h
    touch project/src/new.c
    is 'src/a.c src/new.c' tidied
    echo >project/.clang-tidy
    is 'src/a.c src/b.c src/new.c' tidied
}
