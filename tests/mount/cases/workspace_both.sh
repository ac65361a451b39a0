# Real programs on both sides at once.

# share PROGRAM: the guest gets it as /tmp/PROGRAM.py.
share() {
    cp "$TESTS/mount/programs/$1.py" "$(guest_file /tmp)"
}

# both_sides_agree SEED [OPTION...]
both_sides_agree() {
    mount_served "${@:2}"
    share both_sides
    fake cut in 9001,30011,70001,20011 on=open
    fake cut out 50021,90001,40009
    program both_sides here "${ARGUMENTS:-$1}" "$WS" "$BOX"
    expect_between "$(fake cuts)" 5 7 breaks
    lacks 'guest says|kept in' cat "$BOX/errors"
}

test_counters_and_announced_changes_hold_through_breaks() {
    both_sides_agree 1
}

test_so_they_do_with_write_behind() {
    both_sides_agree 2 write_behind
}

test_git_status_here_undoes_no_add_there() {
    mount_served
    in_guest 'git init -q .'
    # Each status reads every file that was touched, so that number must not grow with the time.
    start_command adder 'n=0; until [ -e /tmp/enough ]; do n=$((n + 1)); echo $n >f$n; touch f?
        git add f$n 2>/dev/null && echo f$n; sleep 0.$(printf %02d $((n < 99 ? n : 99))); done'
    for _ in {1..15}; do
        git -C "$WS" status --short >/dev/null
    done
    eventually has '^f[0-9]{2}' cat "$JOB/log"
    release enough
    is "$(sort "$JOB/stdout")" eval 'git -C "$GUEST" ls-files | sort'
    git -C "$GUEST" fsck --strict
}

test_sqlite_works_from_both_sides_in_each_journal_mode() {
    mount_served
    share database
    for mode in delete truncate persist memory off; do
        program database insert "$WS/$mode" $mode here 1
        start_command $mode "/usr/bin/python3 /tmp/database.py insert $mode $mode there 25"
        program database insert "$WS/$mode" $mode here 24
        is 0 cat "$JOB/wait"
        is 'ok here 25 there 25' program database check "$WS/$mode"
        is 'ok here 25 there 25' program database check "$GUEST/$mode"
    done
}

# backends: channel plain
test_the_second_side_of_a_wal_database_gets_an_error() {
    mount_workspace fake
    share database
    start_command writer "/usr/bin/python3 /tmp/database.py insert db wal there 20 /tmp/go"
    eventually has inserted cat "$JOB/log"
    expect_failure 'locking protocol|database is locked' program database check "$WS/db"
    release go
    is 0 cat "$JOB/wait"
    is 'ok there 40' program database check "$GUEST/db"
    on_channel || return 0

    program database insert "$WS/db" wal here 5 go >inserted &
    eventually has inserted cat inserted
    expect_failure 'locking protocol|database is locked' program database check "$GUEST/db"
    touch go
    wait $!
    is 'ok here 10 there 40' program database check "$GUEST/db"
}

# Node passes over a save that comes as it restarts, and each other one restarts it.
saved_and_seen() {
    echo "console.log('version $1')" >"$WS/app.js"
    for _ in {1..50}; do
        ! grep -q "^version $1" "$JOB/log" || break
        sleep 0.1
    done
    has "^version $1" cat "$JOB/log"
}

# backends: channel plain
test_a_watcher_goes_on_after_each_save() {
    mount_workspace fake
    echo 'console.log("version 0")' >"$WS/app.js"
    start_command dev 'exec node --watch app.js'
    for version in 1 2 3; do
        eventually has "^version $((version - 1))" cat "$JOB/log"
        eventually saved_and_seen $version
    done
}

# backends: channel plain
test_make_there_builds_what_vim_saves_here() {
    mount_workspace fake
    printf 'out: in\n\ttr a-z A-Z <in >out\n' >"$WS/Makefile"
    echo start >"$WS/in"
    for word in one two three; do
        in_guest 'make -s; touch -d "1 second ago" out'
        vim -u NONE -i NONE -N -es -c "%s/.*/$word/" -c wq "$WS/in"
        in_guest 'make -s'
        is "${word^^}" cat "$WS/out"
        make -qC "$WS"
    done
}

test_a_node_modules_goes_in_whole() {
    mount_served
    mkdir -p project/node_modules/.bin
    cp -aL /usr/share/nodejs/acorn project/node_modules
    ln -s ../acorn/bin/acorn project/node_modules/.bin
    ln project/node_modules/acorn/bin/acorn project/node_modules/linked
    for behind in 0 1; do
        put "$BOX/ctl" "write_behind $behind"
        cp -a project "$WS/cp$behind"
        mkdir "$WS/tar$behind"
        tar c --format=posix -C project . | tar x -C "$WS/tar$behind"
        for copy in cp$behind tar$behind; do
            is Program in_guest "cd $copy; node -p 'require(\"acorn\").parse(\"\", {ecmaVersion: 5}).type'"
            same_tree project "$GUEST/$copy"
            is 2 stat -c %h "$GUEST/$copy/node_modules/linked"
        done
    done
    lacks 'guest says|kept in' cat "$BOX/errors"
}

test_a_cut_at_each_step_repeats_and_loses_nothing() {
    mount_checked
    program file_cuts in "${ARGUMENTS:-28}"
    program file_cuts out "${ARGUMENTS:-28}"
}

test_a_link_that_stays_cut_leaves_a_save_whole_or_absent() {
    use_unhurried_mount
    mount_checked reconnect=0
    program file_cuts for_good "${ARGUMENTS:-14}"
}

test_a_rogue_file_server_reaches_nothing_and_fills_nothing() {
    measure_memory
    mount_workspace fake timeout=5
    echo host >secret
    ls "$WS/"
    program rogue_server "${ARGUMENTS:-1}" "$(server_pid)" "$WS" "$WORK/secret"
    is host cat secret
    expect_between "$(daemon_peak_rss)" 1 $((256 << 10)) "the daemon's peak memory in KiB"
    echo text >text
    eventually cp text "$WS/file"
    is text cat "$GUEST/file"
}
