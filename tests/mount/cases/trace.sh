# -o trace=PATH.

traced() {
    has "^[0-9T:-]{19}\.[0-9]{3}Z $1\$" cat "$WORK/trace"
}

# backends: plain
test_has_each_request_once_and_no_secret_or_content() {
    mount_fake "trace=$WORK/trace"
    put "$BOX/env" TOKEN=hush-value
    is hush-typed in_terminal 'echo hush-typed'
    is hush-script in_guest 'echo hush-script'
    seq 100000 >"$BOX/workspace/hush-name"
    echo hush-content >"$(guest_file /workspace/hush-other)"
    eventually is hush-content cat "$BOX/workspace/hush-other"
    fake fault status route=extend status=422 message=hush-message
    expect_errno EINVAL put "$BOX/ctl" 'extend 60'
    eventually no_terminals_left
    unmount
    is "$(fake log | jq -r 'select(.route != "socket").request_id' | sort)" \
        sort <(sed -n 's/.* request call=.* request_id=//p' trace)
    traced 'request call=[0-9]+ method=POST path=/sandboxes/[^/]+/extend status=422 error=- ms=[0-9]+ request_id=req-[0-9]+'
    traced 'failed call=[0-9]+ error=EINVAL'
    for step in 'queued error=-' 'preparing error=-' 'sent error=-' 'ended error=EINVAL'; do
        traced "verb sandbox=[^ ]+ id=[0-9]+ op=extend state=$step"
    done
    for step in connecting open 'ended ms=[0-9]+ close_code=0 error=-'; do
        traced "socket id=[0-9]+ state=$step.*"
    done
    session=$(fake log route=terminal_delete | jq -r '.path | sub(".*/"; "")')
    lacks "hush|stream_|$FAKE_KEY|$session|\?" cat trace
    is 600 stat -c %a trace
}

# backends: plain
test_says_why_a_call_waited() {
    start_fake
    fake change demo state=paused
    mount_fake "trace=$WORK/trace"
    fake fault 429 route=stream count=1
    fake fault reset route=get count=1
    is ran in_guest 'echo ran'
    fake down refuse
    eventually eval 'ls "$MNT" && traced "link state=down"'
    fake up
    eventually traced 'link state=up'
    traced "waking sandbox=$(fake show demo id)"
    traced 'request .* status=0 error=EIO ms=[0-9]+ request_id=-'
    traced 'retry call=[0-9]+ error=EIO in_ms=[0-9]+'
    traced 'waiting call=[0-9]+ for=rate_budget'
    traced 'waited call=[0-9]+ ms=[0-9]{3,}'
    traced 'unsent .* error=EHOSTUNREACH .*'
}

# The steps of the trace's Nth job of that kind, on one line: each event, or else the new state.
story() {
    local job
    job=$(sed -n "s/.* session .* job=\([0-9a-f]*\) kind=$1 .*/\1/p" "$WORK/trace" |
        awk '!seen[$0]++' | sed -n "$2p")
    sed -nE "/ session .* job=$job /{s/.* event=//; s/.* state=//; s/ .*//; p}" "$WORK/trace" |
        xargs
}

# backends: channel plain
test_tells_the_story_of_a_command_and_a_terminal() {
    mount_fake "trace=$WORK/trace"
    mkdir "$BOX/exec/hush-name"
    put "$BOX/exec/hush-name/cmd" 'echo hush; exit 3'
    is 3 cat "$BOX/exec/hush-name/wait"
    is 'starting gate env launched running first_output exited' story command 1
    traced 'session sandbox=[^ ]+ job=[0-9a-f]{16} kind=command state=exited exit_code=3 bytes_in=0 bytes_out=5 error=-'
    put "$BOX/exec/hush-name/cmd" 'echo hush; sleep 100'
    eventually is hush cat "$BOX/exec/hush-name/log"
    put "$BOX/exec/hush-name/ctl" kill
    is 'starting gate env launched running first_output kill exited' story command 2
    mkdir "$BOX/pty/hush-name"
    eventually is 'starting gate env launched running first_output' story terminal 1
    rmdir "$BOX/pty/hush-name"
    eventually has 'first_output hangup closed$' story terminal 1
    unmount
    traced 'cleanup sandbox=[^ ]+ remote=[0-9]+ kind=terminal job=- state=removing error=-'
    traced 'cleanup sandbox=[^ ]+ remote=[0-9]+ kind=terminal job=- state=gone error=-'
    lacks hush cat trace
}

# backends: channel
test_follows_a_kept_command_to_the_next_mount() {
    mount_fake "trace=$WORK/trace"
    mkdir "$BOX/exec/kept"
    put "$BOX/exec/kept/ctl" keep
    put "$BOX/exec/kept/cmd" 'sleep 100'
    eventually has '^state running' cat "$BOX/exec/kept/status"
    unmount
    mount_fake "trace=$WORK/trace"
    put "$BOX/exec/kept/ctl" kill
    has 'running .*given_up lost .*detached .*attaching catching_up running attached kill exited' \
        story command 1
    rmdir "$BOX/exec/kept"
}

test_works_in_the_background_and_on_local() {
    echo earlier >trace
    mount_with miosafs local "$MNT" -o "state_dir=$STATE,trace=trace"
    is ran in_guest 'echo ran'
    eventually traced 'channel sandbox=[^ ]+ state=open error=-'
    is earlier sed -n 1p trace
}

test_has_each_verb_and_its_outcome_but_no_argument_or_key() {
    mount_local "trace=$WORK/trace"
    id=$(field "$BOX/status" id)
    put "$BOX/ctl" 'pty hush-name'
    put "$BOX/pty/hush-name/ctl" 'keys Enter'
    put "$BOX/pty/hush-name/ctl" 'quiet 100'
    expect_errno EINVAL put "$MNT/.miosa/ctl" hush
    expect_errno EEXIST put "$BOX/ctl" 'pty hush-name'
    expect_errno EEXIST put_by_rename "$BOX/ctl" $'exec hush-job\npty hush-name'
    put "$BOX/ctl" pause
    unmount
    is 'flushing syncing running done' \
        xargs -a <(sed -n 's/.* verb=pause state=\([a-z]*\) error=-$/\1/p' trace)
    traced "ctl sandbox=$id job=[0-9a-f]{16} verb=quiet state=done error=-"
    traced 'ctl sandbox=- job=- verb=- state=failed error=EINVAL'
    is 2 grep -c "ctl sandbox=$id job=- verb=pty state=failed error=EEXIST" trace
    lacks 'hush|verb=keys|verb=exec' cat trace
}

test_a_path_that_cannot_be_used_is_refused() {
    start_fake
    refused_by_fake 'cannot write /nowhere/trace.*give trace=' trace=/nowhere/trace
    refused_by_fake 'inside the mount point' "trace=$MNT/trace"
    mkfifo unread
    refused_by_fake 'cannot write .*unread' "trace=$WORK/unread"
}

# The events and states of the channel, on one line.
channel_story() {
    sed -nE 's/.* channel(_event)? sandbox=[^ ]+ (event|state)=([a-z_]+) .*/\3/p' "$WORK/trace" | xargs
}

test_tells_how_a_command_outlasts_a_break() {
    mount_fake "trace=$WORK/trace"
    start_command job "$AWAIT await go; echo done"
    eventually is_running "$JOB"
    fake reset_all
    eventually has 'reconnecting.* open$' channel_story
    release go
    is 0 cat "$JOB/wait"
    unmount
    has '^wanted opening (installing )?hello open break reconnecting .*gate_passed hello open unused closed$' \
        channel_story
    is 'queued starting running ended closed' \
        xargs -a <(sed -n 's/.* backend=channel kind=command state=\([a-z]*\) error=-$/\1/p' trace)
}
