# A program need not wait to set the mode or times of what it has just made.

AS_SET=$'710 1000000000\n710 1000000000\n777 1000000000'

# The file server is left stopped, and has set nothing yet.
make_and_set() {
    mount_served
    program maker "$WS" "$(server_pid)"
    lacks '^710|1000000000' modes_and_times
}

modes_and_times() {
    stat -c '%a %Y' "$GUEST"/{file,directory,link}
}

test_they_arrive_with_no_further_call() {
    make_and_set
    kill -CONT "$(server_pid)"
    eventually is "$AS_SET" modes_and_times
    is '' cat "$BOX/errors"
}

test_a_later_command_waits_for_them() {
    make_and_set
    (sleep 0.5 && kill -CONT "$(server_pid)") &
    is "$AS_SET" in_guest "stat -c '%a %Y' file directory link"
}

test_a_sync_waits_for_them() {
    make_and_set
    in_background sync "$WS/"
    kill -CONT "$(server_pid)"
    wait $!
    is "$AS_SET" modes_and_times
}

test_the_end_of_the_mount_waits_for_them() {
    make_and_set
    (sleep 0.5 && kill -CONT "$(server_pid)") &
    unmount
    is "$AS_SET" modes_and_times
}

# A new file often gets the number of the one that has just been removed.
test_what_the_guest_has_put_at_the_name_is_left_alone() {
    make_and_set
    rm -r "$GUEST"/{file,directory,link}
    echo 'made then' >"$GUEST/file"
    mkdir "$GUEST/directory"
    ln -s file "$GUEST/link"
    before=$(modes_and_times)
    kill -CONT "$(server_pid)"
    sync "$WS/"
    is "$before" modes_and_times
    is "$before" stat -c '%a %Y' "$WS"/{file,directory,link}
    for name in file directory link; do
        noted "workspace/$name: its mode or times were not set: the guest had"
    done
}

test_a_server_that_ends_first_fails_the_next_sync() {
    make_and_set
    kill -KILL "$(server_pid)"
    eventually noted 'workspace/file: its mode or times were not set'
    expect_errno EIO sync "$WS/"
    is "$(modes_and_times)" stat -c '%a %Y' "$WS"/{file,directory,link}
}

test_another_program_waits_for_the_guest() {
    mount_served
    echo made >"$WS/file"
    kill -STOP "$(server_pid)"
    in_background chmod 600 "$WS/file"
    kill -CONT "$(server_pid)"
    wait $!
    is 600 stat -c %a "$GUEST/file"
}

test_rsync_fetches_nothing_that_it_has_stored() {
    mount_served
    mkdir -p source/below
    for name in source/{,below/}{1..4}; do
        head -c 100K /dev/urandom >"$name"
    done
    touch -d @1000000000 source/below
    moves out 0 90000 rsync -a source/ "$WS/"
    sync "$WS/"
    same_tree source "$GUEST"
}

# As on overlayfs, where only its size and time tell a file from the next one with its number.
test_without_generations_only_the_file_that_was_made_is_set() {
    mount_served
    trace_server -e inject=name_to_handle_at:error=EOPNOTSUPP -e trace=name_to_handle_at
    python3 -c 'import os, signal, sys
os.chdir(sys.argv[1])
for name in "kept", "replaced":
    with open(name, "w") as file:
        file.write("made here")
os.kill(int(sys.argv[2]), signal.SIGSTOP)
for name in "kept", "replaced":
    os.utime(name, (1000000000, 1000000000))
    os.chmod(name, 0o710)' "$WS" "$(server_pid)"
    rm "$GUEST/replaced"
    echo 'made by the guest' >"$GUEST/replaced"
    before=$(stat -c '%a %Y' "$GUEST/replaced")
    kill -CONT "$(server_pid)"
    sync "$WS/"
    is $'710 1000000000\n'"$before" stat -c '%a %Y' "$GUEST"/{kept,replaced}
    noted 'workspace/replaced: its mode or times were not set'
}
