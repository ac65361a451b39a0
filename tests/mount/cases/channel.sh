# The channel: when it opens and closes, what it costs, and what takes its place.

test_carries_everything_in_one_terminal_and_no_request() {
    start_fake
    fake set sandbox_terminal_limit=1
    mount_checked
    channel_is closed
    is first in_guest 'echo first'
    channel_is open
    for name in a b c d e; do
        named_terminal $name
    done
    is second in_guest 'echo second'
    has '^[0-9]' field "$BOX/metrics" mem_pct
    requested 1 route=terminal
    requested 0 route=exec,stream,upload
    is up field "$PTY/status" link
    is 0 field "$PTY/status" kept
}

test_closes_after_its_last_use_and_leaves_only_its_program() {
    mount_checked linger=10
    put "$BOX/env" TOKEN=hush-value
    start_command job 'echo "$TOKEN" >/dev/null; exec sleep 600'
    eventually guest_runs '^sleep 600'
    guest_lacks hush-value
    refute grep -r hush-value "$(guest_file /tmp)"
    lacks hush-value fake log
    local used=$SECONDS
    rmdir "$JOB"
    WAIT_MAX=45 eventually channel_is closed
    expect_between $((SECONDS - used)) 9 46 'seconds that it stayed open'
    eventually no_terminals_left
    eventually is '' fake processes demo
    is 700 stat -c %a "$(guest_file /tmp)"/.miosafs-guest-*
    is '' find "$(guest_file /tmp)" ! -type d ! -name 'miosafs-guest-*' ! -name epoch ! -name lock
    is again in_guest 'echo again'
    read -r sent _ < <(fake traffic | tail -n 1)
    expect_between "$sent" 1 5000 'bytes sent, with the program in place'
}

test_the_program_is_static_and_small() {
    expect_between "$(stat -c %s /usr/local/bin/miosafs-guest)" 1 250000 bytes
    lacks 'INTERP|DYNAMIC' readelf -lW /usr/local/bin/miosafs-guest
}

test_off_installs_nothing_and_says_what_needs_it() {
    mount_fake channel=off
    channel_is off
    named_terminal work
    start_command job true
    is 0 cat "$JOB/wait"
    expect_refused ENOTSUP put "$PTY/ctl" keep
    expect_refused ENOTSUP put "$JOB/ctl" keep
    expect_refused ENOTSUP put "$BOX/ctl" adopt
    noted 'needs the channel, which is off; mount without channel=off'
    eventually is '' ls -A "$(guest_file /tmp)"
    guest_lacks miosafs-guest
}

test_bad_options_are_refused() {
    start_fake
    refused_by_fake 'channel=on is not valid.*auto\|require\|off' channel=on
    refused_by_fake 'channel needs a value' channel
    refused_by_fake 'reconnect=-1 is not valid' reconnect=-1
}

works_over_the_channel() {
    put "$BOX/env" WORD=set
    is set in_guest 'echo $WORD'
    is set in_terminal 'echo $WORD'
    start_command job "$AWAIT echo before; await go; echo after"
    eventually is before cat "$JOB/log"
    fake reset_all
    release go
    is $'before\nafter' cat "$JOB/stdout"
    channel_is open
    requested 0 route=stream
}

test_works_where_command_and_env_are_ignored() {
    mount_checked
    fake set terminal_command=ignored terminal_env=ignored
    works_over_the_channel
}

test_works_with_busybox_alone() {
    mount_fake
    fake busybox demo
    works_over_the_channel
}

test_works_with_busybox_alone_where_command_is_ignored() {
    mount_fake
    fake busybox demo
    fake set terminal_command=ignored
    works_over_the_channel
}

test_works_where_tmp_allows_no_executing() {
    mount_fake
    fake noexec demo /tmp
    works_over_the_channel
    guest_runs '^/var/tmp/\.miosafs-guest-'
}

test_outlasts_the_services_limit_on_a_terminal() {
    mount_checked
    named_terminal work # first, as installing the program may outlast the limit
    fake set terminal_lifetime=1
    fake frames close:4008
    put "$PTY/data" 'word=remembered'
    start_command job 'i=0; until [ -e /tmp/go ]; do echo $((i += 1)); sleep 0.01; done'
    eventually has '^([4-9]|[0-9]{2})' fake count route=socket
    release go
    cat "$JOB/stdout" >counted
    cmp counted <(seq "$(wc -l <counted)")
    put "$PTY/data" 'echo "[$word]"'
    eventually has '\[remembered\]' cat "$PTY/log"
    lacks 'demo/(pty|exec)' cat "$BOX/errors"
}

# falls_back REASON
falls_back() {
    is ran in_guest 'echo ran >>runs; cat runs'
    channel_is unavailable
    has "$1" field "$BOX/status" channel_reason
    local tries
    tries=$(fake count route=terminal)
    is again in_guest 'echo again'
    is shell in_terminal 'echo shell'
    requested $((tries + 1)) route=terminal
    is 1 grep -c 'note: the channel is unavailable' "$BOX/errors"
    mkdir "$BOX/exec/job"
    expect_refused ENOTSUP put "$BOX/exec/job/ctl" keep
    noted "needs the channel, which is unavailable: .*$1"
    eventually guest_lacks miosafs-guest
}

test_falls_back_on_another_machine() {
    mount_fake
    fake machine demo sparc64
    falls_back 'machine, sparc64'
    eventually is '' find "$(guest_file /tmp)" -type f
}

test_falls_back_with_nowhere_to_execute() {
    mount_fake
    fake noexec demo /tmp /var/tmp /dev/shm /home/user
    falls_back 'allows executing'
}

test_a_resume_has_the_channel_tried_again() {
    mount_fake
    fake set mangle=nul
    falls_back 'bytes are changed'
    put "$BOX/ctl" resume
    is ran in_guest 'echo ran'
    channel_is unavailable
    is 1 grep -c 'note: the channel is unavailable' "$BOX/errors"
    fake set mangle=none
    put "$BOX/ctl" pause
    fake change demo state=running
    eventually channel_is closed
    is ran in_guest 'echo ran'
    channel_is open
}

test_a_verdict_on_damaged_frames_expires() {
    mount_fake
    keep_command job 'await go; echo after'
    for connections in 2 3 4; do
        fake frames hex:80ffffffffffffffffffffffffffffffffffffffff
        ((connections == 4)) || eventually is_connected_for_the $connections
    done
    eventually noted 'exec/job: '
    channel_is unavailable
    expect_refused ENOTSUP cat "$JOB/wait"
    release go
    WAIT_MAX=90 eventually channel_is closed
    is after cat "$JOB/stdout"
    rmdir "$JOB"
}

is_connected_for_the() {
    requested "$1" route=socket
    channel_is open
}

test_a_job_has_the_services_present_variables() {
    start_fake
    fake replace demo /etc/miosa/identity.env $'CHANGED=\'old\'\nHOME=\'/gone\'\nMINE=\'theirs\'\n'
    mount_checked
    put "$BOX/env" MINE=mine
    is 'old /gone mine' in_guest 'echo $CHANGED $HOME $MINE'
    file=$(guest_file /replaced/etc/miosa/identity.env)
    printf '%s\n' "# it's new" "CHANGED='it'\"'\"'s" "new'" 'RUN=$(touch ran)' 'ADDED=a/b' >"$file"
    script='echo "$CHANGED ${HOME-none} ${RUN-none} $ADDED"'
    is $'it\'s\nnew none none a/b' in_guest "$script"
    is a/b in_terminal 'echo $ADDED'
    chmod o+w "$file"
    is none in_guest 'echo ${ADDED-none}'
    requested 1 route=terminal
}

test_falls_back_without_the_program() {
    mount --bind /dev/null /usr/local/bin/miosafs-guest
    mount_fake
    falls_back 'miosafs-guest'
}

test_falls_back_where_bytes_are_mangled() {
    mount_fake
    for kind in input_7bit output_7bit output_utf8 crlf xon_xoff nul; do
        fake add name=$kind
    done
    for kind in input_7bit output_7bit output_utf8 crlf xon_xoff nul; do
        fake set mangle=$kind
        BOX=$MNT/$kind
        eventually test -d "$BOX"
        falls_back 'bytes are changed'
    done
}

test_falls_back_where_no_shell_answers() {
    mount_fake timeout=2
    fake set terminal=echo
    is ran in_guest 'echo ran'
    has 'did not start' field "$BOX/status" channel_reason
}

test_a_terminal_that_falls_back_keeps_its_early_input() {
    mount_fake
    fake machine demo sparc64
    fake fault stall route=terminal count=1
    mkdir "$BOX/pty/work"
    printf 'exit 5\n' | dd of="$BOX/pty/work/data" oflag=nonblock status=none
    fake clear
    is 5 cat "$BOX/pty/work/wait"
}

test_require_fails_in_place_of_falling_back() {
    mount_fake channel=require
    fake machine demo sparc64
    expect_refused ENOTSUP open_terminal
    start_command job 'touch ran'
    is 125 cat "$JOB/wait"
    has sparc64 field "$JOB/status" reason
    requested 0 route=stream
    requested 1 route=terminal
}

test_commands_do_without_it_while_the_service_has_no_terminal_to_give() {
    mount_fake
    fake set terminal_limit=0
    is ran in_guest 'echo ran'
    is again in_guest 'echo again'
    requested 1 route=terminal
    is 1 grep -c 'note: the channel got no terminal' "$BOX/errors"
    expect_refused EBUSY open_terminal
    fake set terminal_limit=10
    is shell in_terminal 'echo shell'
    in_guest true
    requested 2 route=stream
}

test_a_terminals_output_is_no_activity() {
    mount_fake keepalive=0.5
    named_terminal work
    cat "$PTY/data" >seen &
    put "$PTY/data" 'for i in $(seq 60); do seq 10000; sleep 1; done; echo fini""shed'
    eventually has '^10000' cat seen
    before=$(fake show demo activity)
    eventually has '^[2-9]' grep -c '^10000' seen
    fake reset_all
    WAIT_MAX=150 eventually has '^finished' tail -n 2 seen
    is 60 grep -c '^10000' seen
    is "$before" fake show demo activity
}

sleeps_on_time() {
    fake change demo timeout_sec=6
    fake set terminal_lifetime=2
    mount_fake keepalive=0.5
    named_terminal work
    fake set idle_clock=true
    put "$PTY/data" 'while :; do echo tick; sleep 0.1; done'
    WAIT_MAX=30 eventually is stopped fake show demo state
    expect_errno ECONNRESET cat "$PTY/data" >/dev/null
    is lost field "$PTY/status" state
    never_woken
    eventually channel_is closed
}

test_an_idle_terminal_lets_its_sandbox_sleep_through_reconnects() {
    start_fake
    sleeps_on_time
}

test_so_it_does_where_each_reconnect_is_typed() {
    start_fake
    fake set terminal_command=ignored
    sleeps_on_time
}

test_a_running_command_keeps_its_sandbox_awake_and_no_longer() {
    start_fake
    fake change demo timeout_sec=4
    mount_fake
    fake set idle_clock=true
    is slept in_guest 'sleep 10; echo slept'
    eventually is stopped fake show demo state
    never_woken
}

test_a_pause_ends_numbered_terminals_and_not_commands() {
    mount_checked
    fake set pause=frozen
    open_terminal
    start_command job "$AWAIT await go; echo finished"
    eventually is_running "$JOB"
    put "$BOX/ctl" pause
    expect_errno ECONNRESET cat <&3 >/dev/null
    eventually is reconnecting field "$JOB/status" link
    never_woken
    fake change demo state=running
    release go
    is finished cat "$JOB/stdout"
    eventually no_shell_left
}

test_a_start_that_meets_a_sleeping_sandbox_wakes_it_and_runs_once() {
    mount_checked timeout=5
    in_guest true
    fake cut in 0 how=silent on=open
    fake change demo state=paused
    is ran in_guest 'echo ran >>runs; cat runs'
    requested 1 route=resume
}

test_on_soma_nothing_of_ours_ends_a_users_work() {
    start_fake
    fake soma demo
    mount_checked metrics_ttl=0
    named_terminal one
    named_terminal two
    is started in_guest 'sleep 300 & setsid sleep 301 & echo started'
    start_command job "$AWAIT await go; seq 300000"
    has '^[0-9]' field "$BOX/metrics" mem_pct
    put "$BOX/workspace/file" text
    is file ls "$BOX/workspace/"
    requested 0 route=exec,stream
    # Another client's exec is swept.
    MNT=$CASE/second STATE=$CASE/second-state mount_fake channel=off
    eventually has '^[0-9]' field "$CASE/second/demo/metrics" mem_pct
    fake reset_all
    release go
    cmp <(seq 300000) "$JOB/stdout"
    guest_runs '^sleep 300'
    guest_runs '^sleep 301'
    put "$PTY/data" 'exit 4'
    is 4 cat "$PTY/wait"
}

# hostile SCRIPT: it takes the place of the installed program, and has the nonce in $2.
hostile() {
    local program
    program=$(echo "$(guest_file /tmp)"/.miosafs-guest-*/miosafs-guest-*)
    rm "$program"
    printf '#!/bin/sh\n%s\n' "$1" >"$program"
    chmod +x "$program"
}

test_a_guest_that_sends_rubbish_costs_only_its_own_channel() {
    measure_memory
    start_fake
    fake add name=other
    mount_fake
    BOX=$MNT/other start_command job "$AWAIT await go; echo fine"
    BOX=$MNT/other eventually is_running "$JOB"
    named_terminal work
    before=$(daemon_peak_rss)
    hostile 'printf "<%s:greeted>" "$2"; exec cat /dev/urandom'
    fake frames hex:80ffffffffffffffffffffffffffffffffffffffff
    expect_errno ECONNRESET cat "$PTY/data" >/dev/null
    has 'sends rubbish' field "$BOX/status" channel_reason
    touch "$(fake path other /tmp/go)"
    is fine cat "$JOB/stdout"
    is ran in_guest 'echo ran'
    expect_growth "$before" 12000
    unmount
    kill "$(holder_pid)" # as nothing can reach it any more
}

test_a_guest_that_floods_before_its_hello_is_given_up() {
    measure_memory
    mount_fake
    in_guest true
    unmount
    hostile 'exec yes'
    mount_fake
    before=$(daemon_peak_rss)
    is ran in_guest 'echo ran'
    has 'prints without end' field "$BOX/status" channel_reason
    expect_growth "$before" 12000
}

test_survives_a_command_that_empties_tmp() {
    mount_checked
    named_terminal work
    in_guest 'rm -rf /tmp/.miosafs-guest-*'
    is next in_guest 'echo next'
    eventually has -s find "$(guest_file /tmp)" -type s -printf '-s\n'
    fake reset_all
    put "$PTY/data" 'exit 4'
    is 4 cat "$PTY/wait"
}

looks_again() {
    test -d "$BOX/pty" && arrived route=list answer=None
}

test_an_open_channel_needs_no_answer_of_the_service() {
    mount_fake timeout=60
    named_terminal work
    fake fault stall route=list,get
    eventually looks_again
    is hello miosafs run --no-wake "$BOX" cat <<<hello
    requested 0 route=get
    fake change demo name=other
    fake clear
    eventually absent "$BOX"
}

test_an_open_channel_does_not_vouch_for_the_name_to_destroy() {
    mount_fake timeout=60
    named_terminal work
    fake fault stall route=list
    eventually looks_again
    fake change demo name=precious
    expect_errno EINVAL put "$BOX/ctl" 'destroy demo'
    requested 0 route=destroy
    fake clear
    put "$MNT/precious/ctl" 'destroy precious'
}

test_nowake_does_not_wait_for_a_pause_that_a_dead_link_has_hidden() {
    mount_fake "$WAITS_OUT_SILENCE"
    in_guest true
    mkdir "$BOX/exec/job"
    put "$BOX/exec/job/ctl" nowake
    fake cut in 0 on=open how=silent
    start_command job 'touch ran'
    fake change demo state=paused
    is unknown cat "$JOB/wait" &
    eventually is paused field "$BOX/status" state
    wait $!
    never_woken
    put "$BOX/ctl" resume
    is '' in_guest ls
}
