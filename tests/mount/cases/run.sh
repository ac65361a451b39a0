# `miosafs run`.

no_runs_left() {
    is '' ls "$BOX/exec"
}

# says STATUS PATTERN ARGUMENT...: run exits with that, after one line on stderr.
says() {
    expect_status "$1" miosafs run "${@:3}" 2>said
    has "^miosafs: .*$2" cat said
    is 1 grep -c '' said
}

# start_run ARGUMENT...: in the background, until it has printed `ready` to the file `out`.
start_run() {
    : >out
    env --default-signal miosafs run "$@" >>out &
    RUN=$!
    eventually has ready cat out
}

# idle_pipe: descriptor 4 is a pipe that says nothing, and never ends.
idle_pipe() {
    mkfifo idle
    exec 4<>idle
}

# backends: channel plain
test_arguments_arrive_as_they_are() {
    mount_fake
    local every_byte word words
    printf -v every_byte %b "$(printf '\\x%02x' {1..255})"
    words=($'first\r\nline\r\n' '' "$every_byte" "it's" '$HOME `id` *' -c --help $'\r')
    miosafs run demo printf '%s\0' "${words[@]}" >got
    printf '%s\0' "${words[@]}" | cmp - got
    is 'a b' miosafs run -c demo echo 'a  ' '$(echo b)'
    is $'a\r\nb' miosafs run -c demo $'echo a\r\necho b'
    is ran miosafs run -c demo $'#!/bin/false\necho ran'
    is /workspace miosafs run demo -- pwd
    printf -v word %065000d 0
    is "$word" miosafs run demo echo "$word"
    says 255 'longer than 64 KiB' demo echo "$word" "$word"
    no_runs_left
}

# backends: channel plain
test_streams_and_status_pass_through() {
    mount_local
    expect_status 7 miosafs run -c demo 'echo out; echo err >&2; exit 7' >out 2>err
    is out cat out
    is err cat err
    expect_status 125 miosafs run -c demo 'exit 125' 2>err
    is '' cat err
    expect_status 127 miosafs run demo no-such-program 2>err
    has no-such-program cat err
    head -c 1500000 /dev/urandom >data
    miosafs run -c demo 'tee copy; cat copy >&2' <data >out 2>err
    cmp data out
    cmp data err
    tar -c data | miosafs run -c demo 'mkdir to && tar -x -C to'
    cmp data "$BOX/workspace/to/data"
    : | is 0 miosafs run demo wc -c
    is 0 sh -c 'miosafs run demo wc -c <&-'
    miosafs run demo echo unseen >&-
    echo mine | is mine sh -c 'miosafs run -n demo cat; cat'
    says 255 'standard input: Is a directory' -c demo 'cat; touch whole' <.
    absent "$BOX/workspace/whole"
    says 255 'standard output: No space left' demo echo hello >/dev/full
    no_runs_left
}

# backends: channel plain
test_signals_pass_through() {
    mount_fake
    local name
    for name in INT TERM HUP QUIT USR1 USR2; do
        start_run -c demo "trap 'echo got $name; exit 9' $name; echo ready;" \
            'while :; do sleep 0.1; done'
        kill "-$name" "$RUN"
        expect_status 9 wait "$RUN"
        has "got $name" cat out
    done
    start_run -c demo 'echo ready; exec sleep 601'
    interrupt "$RUN" TERM
    no_runs_left
}

# first_line ARGUMENT...: the status of a run whose reader leaves early.
first_line() {
    miosafs run "$@" | sed 1q
}

# backends: channel plain
test_a_reader_that_leaves_ends_it() {
    mount_fake
    expect_status 141 first_line demo yes 2>err
    is '' cat err
    expect_status 141 first_line -c demo 'trap "" PIPE; while :; do echo y; sleep 0.01; done'
    no_runs_left
    eventually guest_lacks '^yes'
}

test_a_flood_passes_each_way_in_bounded_memory() {
    mount_local channel=require
    head -c 64M /dev/urandom >data
    mkfifo in
    exec 4<>in
    miosafs run -c demo 'tee /dev/stderr' <in >out 2>err 4>&- &
    cat data >&4
    eventually cmp data out
    expect_between "$(awk '$1 == "VmHWM:" { print $2 }' "/proc/$!/status")" 1 50000 'peak KiB'
    exec 4>&-
    wait $!
    cmp data err
    # Neither input that is never read nor input that never comes keeps it from ending.
    is over miosafs run demo echo over </dev/zero
    idle_pipe
    is over miosafs run demo echo over <&4
}

test_input_is_live_and_the_streams_stay_blocking() {
    local line stream flags
    mount_fake channel=require
    coproc miosafs run demo cat
    echo ping >&"${COPROC[1]}"
    read -r line <&"${COPROC[0]}"
    expect_equal "$line" ping
    for stream in 0 1; do
        flags=$(awk '$1 == "flags:" { print $2 }' "/proc/$(pgrep -f '^miosafs run')/fdinfo/$stream")
        expect_equal $((flags & 04000)) 0 O_NONBLOCK
    done
}

test_rsync_and_git_use_it_in_place_of_ssh() {
    mount_local
    export GIT_{AUTHOR,COMMITTER}_{NAME=Someone,EMAIL=someone@example.com}
    git init --quiet src
    head -c 3M /dev/urandom >'src/a file'
    git -C src add .
    git -C src commit --quiet -m First
    recipe sync-and-push
    ./sync-and-push
    cmp 'src/a file' 'copy/a file'
    rsync -a -e 'miosafs run -c' someone@demo:src/ back
    diff -r src back
    GIT_SSH_COMMAND='miosafs run -c' git clone --quiet someone@demo:repo.git again
    cmp 'src/a file' 'again/a file'
    no_runs_left
}

test_silent_input_is_explained_on_the_plain_path() {
    mount_fake channel=off
    idle_pipe
    says 255 'nothing ran.* silent for 1 s.* use -n' --input-timeout=1 demo touch ran <&4
    expect_failure 'need the channel' rsync -e 'miosafs run -c --input-timeout=1' said demo:
    requested 0 route=stream
    miosafs run demo cat <idle >out 2>err 4>&- &
    eventually has 'warning: waiting for standard input' cat err
    echo late >&4
    exec 4>&-
    wait $!
    is late cat out
    no_runs_left
}

# on_terminal LINE: a shell with job control runs it in tmux.
on_terminal() {
    tmux -S tmux -f /dev/null new-session -d 'dash -i'
    tmux -S tmux send-keys "$1" Enter
}

terminal_shows() {
    eventually has "$1" tmux -S tmux capture-pane -p
}

test_a_terminal_gives_input_but_not_in_the_background() {
    mount_fake channel=require
    on_terminal 'miosafs run demo expr 6 \* 7 & wait; miosafs run demo tr a-z A-Z; echo "status $?"'
    terminal_shows '42$'
    tmux -S tmux send-keys typed Enter C-d
    terminal_shows TYPED
    terminal_shows 'status 0'
    tmux -S tmux kill-server
}

test_a_terminal_gives_no_input_on_the_plain_path() {
    mount_fake channel=off
    on_terminal 'echo "bytes $(miosafs run demo wc -c)"'
    terminal_shows 'bytes 0'
    tmux -S tmux kill-server
}

test_no_input_is_lost_when_the_channel_proves_unavailable() {
    start_fake
    fake machine demo sparc64
    mount_fake
    is closed field "$BOX/status" channel
    seq 100000 | tee data | miosafs run -c demo 'echo ran >>count; cat' >out
    is unavailable field "$BOX/status" channel
    cmp data out
    is ran cat "$BOX/workspace/count"
    no_runs_left
}

test_a_sandbox_is_a_path_or_a_name() {
    local second="$CASE/second"
    says 255 'no mount in which to look for "demo"' demo true
    start_fake
    fake add name=twin
    fake add name=twin
    mount_fake
    mkdir -p demo/exec bound
    miosafs run demo touch here
    for box in "$BOX" "$BOX/pty/.." "$(field "$BOX/status" id)"; do
        is here miosafs run "$box" ls
    done
    is here env -C "$BOX" miosafs run . ls
    says 255 '\./demo is not a sandbox' ./demo true
    says 255 'is not a sandbox' "$MNT" true
    says 255 'is not a sandbox' "$BOX/exec" true
    says 255 'No such file' "$MNT/nothing" true
    says 255 "no sandbox \"nothing\" in $MNT" nothing true
    says 255 'no sandbox ""' '' true
    says 255 'ambiguous.*twin~.*twin~' twin true
    mount --bind "$MNT" bound
    is here miosafs run demo ls
    umount bound

    MNT=$second STATE=$CASE/second-state mount_local ro
    says 255 "ambiguous.*$BOX.*$second/demo" demo true
    is here env -C "$MNT" miosafs run demo ls
    says 255 'mount without ro' "$second/demo" true
}

test_a_wrong_command_line_is_explained() {
    says 255 'expected run SANDBOX COMMAND'
    says 255 'expected a command' demo
    says 255 'unknown flag -G' -c -G demo
    says 255 'unknown flag --wake' --wake demo true
    says 255 '-l needs a value' -l
    says 255 'input-timeout=0 is not valid' --input-timeout=0 demo true
    has 'miosafs run .*SANDBOX COMMAND' miosafs run --help
    # As a mount point, the word is nothing special.
    MNT=run
    mkdir run
    miosafs local run -o "state_dir=$STATE"
    is ok miosafs run run/demo echo ok
    umount run
}

test_it_wakes_a_sandbox_unless_told_not_to() {
    mount_fake
    put "$BOX/ctl" pause
    echo input | says 125 'paused' --no-wake demo cat
    never_woken
    echo input | is input miosafs run demo cat
    requested 1 route=resume
    no_runs_left
}

test_a_signal_cancels_a_command_that_has_not_started() {
    mount_fake
    put "$BOX/ctl" pause
    fake fault stall route=resume
    env --default-signal miosafs run demo true &
    eventually arrived route=resume
    interrupt $!
    no_runs_left
}

test_a_signal_is_not_lost_just_before_the_directory_is_made() {
    mount_fake
    miosafs run demo true
    python3 - <<'END'
import os, subprocess, time
for step in range(60):
    run = subprocess.Popen("miosafs run -n demo sleep 5".split(), stderr=subprocess.DEVNULL)
    while len(os.listdir(f"/proc/{run.pid}/task")) < 2:
        pass
    time.sleep(step % 6 / 10000)
    run.terminate()
    assert run.wait() != 0
END
    no_runs_left
}

test_a_signal_ends_it_when_its_output_is_stuck() {
    mount_fake
    idle_pipe
    miosafs run demo yes >&4 &
    read -r <&4
    eventually has pipe cat "/proc/$!/wchan"
    interrupt $! TERM
    no_runs_left
    eventually guest_lacks '^yes'
}

# order LINE: to the only command.
order() {
    put "$(echo "$BOX"/exec/*)/ctl" "$1"
}

test_an_end_that_is_not_the_commands_own_is_explained() {
    mount_fake reconnect=0
    ends_with() {
        start_run -c demo 'echo ready; exec sleep 601' 2>err
        "${@:3}"
        expect_status "$1" wait "$RUN"
        has "^miosafs: .*$2" cat err
        is 1 grep -c '' err
        no_runs_left
    }
    ends_with 124 'timed out' order 'timeout 1'
    ends_with 137 killed order kill
    ends_with 255 removed order remove
    ends_with 255 'connection' fake reset_all
}

test_it_sets_the_longest_timeout() {
    mount_fake channel=off
    miosafs run demo true
    has '"timeout\\?": ?86400' fake log route=stream
}

test_sigkill_leaves_nothing() {
    mount_fake
    start_run -c demo 'echo ready; exec sleep 601'
    interrupt "$RUN" KILL
    eventually no_runs_left
    eventually guest_lacks '^sleep 601'
}

test_sigkill_is_no_end_of_input() {
    mount_workspace fake "trace=$PWD/trace"
    idle_pipe
    : >out
    miosafs run -c demo 'echo ready; cat; touch whole' <&4 >>out &
    eventually has ready cat out
    interrupt $! KILL
    eventually no_runs_left
    eventually guest_lacks '^cat'
    absent "$GUEST/whole"
    lacks input_ending cat trace
}

test_a_slow_reader_gets_what_a_child_prints_last() {
    mount_local
    is 6000000 wc -c < <(miosafs run -n demo bash -c 'exec > >(read -r n; head -c $n /dev/zero); echo 6000000' |
        { sleep 2 && cat; })
}

test_bash_completes_flags_and_sandboxes() {
    start_fake
    fake add 'name=a $(box)'
    mount_fake
    printf '%s\n' "PS1='> '" '. /usr/share/bash-completion/bash_completion' \
        ". '$TESTS/../src/cli/completion.sh'" >bashrc
    tmux -S tmux -f /dev/null new-session -d 'bash --rcfile bashrc'
    terminal_shows '^>'
    completes() {
        tmux -S tmux send-keys C-u "miosafs $1" Tab '|'
        terminal_shows "^> miosafs $2\|$"
    }
    completes ru 'run '
    completes 'run --no' 'run --no-wake '
    completes 'run -c de' 'run -c demo '
    completes 'run a' 'run a\\ \\\$\\\(box\\\) '
    completes 'run demo de' 'run demo de'
    completes '-o channel=r' '-o channel=require '
    tmux -S tmux kill-server
}
