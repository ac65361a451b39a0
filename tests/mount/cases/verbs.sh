# Verbs where the service, or something in its place, does not do what it seems to.

stored_env() {
    find "$STATE/env" -name '*.json' | wc -l
}

test_only_the_service_can_confirm_a_destroy() {
    mount_fake
    put "$BOX/env" A=1
    while read -r status text; do
        fake fault reply route=destroy "status=$status" "text=$text"
        expect_refused EIO put "$BOX/ctl" 'destroy demo'
        noted 'has not confirmed that it is gone.*may still be billed'
        fake clear
        is running field "$BOX/status" state
        is A=1 cat "$BOX/env"
    done <<-'EOF'
		404 404 page not found
		404 {"error": {"code": "NOT_FOUND", "message": "no such deployment"}}
		404 <html><h1>Not Found</h1></html>
		200 OK
		200 {"status": "ok"}
	EOF
    put "$BOX/ctl" 'destroy demo'
    eventually is 0 stored_env
}

test_a_destroy_with_no_body_is_confirmed_by_the_listing() {
    mount_fake
    fake fault truncated route=destroy
    put "$BOX/ctl" 'destroy demo'
    is '' ls "$MNT"
}

test_a_proxys_404_hides_no_sandbox() {
    mount_fake
    exec 4<"$BOX"
    fake fault reply status=404 'text=404 page not found'
    expect_refused EIO put /dev/fd/4/ctl pause
    expect_refused EIO cat /dev/fd/4/status
    is unknown field /dev/fd/4/metrics health
    expect_refused EIO open_terminal
    noted 'other than the service may have answered'
    is demo ls "$MNT"
    fake clear
    is running field "$BOX/status" state
}

# backends: plain
test_a_proxys_404_ends_no_clean_up() {
    mount_fake
    named_terminal work
    start_command job 'exec sleep 600'
    eventually guest_runs '^sleep 600'
    fake fault reply route=terminal_delete,exec status=404 'text=404 page not found'
    rmdir "$PTY" "$JOB"
    eventually noted 'deleting the terminal will be retried'
    eventually noted 'killing the command will be retried'
    fake clear
    eventually no_terminals_left
    eventually guest_lacks '^sleep 600'
}

test_a_service_with_bare_404s_is_believed_once_its_listing_agrees() {
    start_fake
    fake set error_body=empty
    fake add name=other
    mount_fake
    exec 4<"$BOX" 5<"$MNT/other"
    fake change demo state=destroyed
    expect_refused ENOENT put /dev/fd/4/ctl pause
    fake change other state=destroyed
    eventually is destroyed field /dev/fd/5/status state
    put /dev/fd/5/ctl 'destroy other'
}

# backends: plain
test_a_bare_404_ends_a_terminals_clean_up() {
    mount_fake
    fake set error_body=empty pty_survives_close=False
    fake fault stall route=terminal_delete seconds=0.5 # until the close has removed it
    is 42 in_terminal 'echo 42'
    eventually arrived route=terminal_delete answer=404
    eventually is 0 field "$MNT/.miosa/status" pending_cleanups
    is '' cat "$BOX/errors"
}

refuse_to_discard() {
    put "$MNT/.miosa/ctl" 'create fleeting persistent=0'
    for verb in stop pause; do
        expect_refused EINVAL put "$MNT/fleeting/ctl" "$verb"
        has "\`$verb\` would discard its disk.*write: destroy" cat "$MNT/fleeting/errors"
    done
    is running field "$MNT/fleeting/status" state
}

test_no_verb_but_destroy_discards_a_disk() {
    mount_fake
    refuse_to_discard
    requested 0 route=stop,pause
}

test_no_verb_but_destroy_discards_a_disk_on_local() {
    mount_local
    refuse_to_discard
}

test_a_listing_that_does_not_say_discards_no_disk() {
    start_fake
    fake change demo persistent=null
    mount_fake
    fake fault reply route=list "text={\"data\": [{\"id\": \"$(fake show demo id)\",
        \"name\": \"demo\", \"state\": \"running\"}]}"
    fake change demo persistent=false
    expect_refused EINVAL put "$BOX/ctl" stop
    requested 0 route=stop
}

test_a_fork_gets_its_name_where_the_service_ignores_it() {
    mount_fake
    fake set fork_name=ignored
    put "$BOX/env" A=1
    fake fault lost_reply route=fork count=1
    put "$BOX/ctl" 'fork twin'
    is $'demo\ntwin' fake sandboxes
    is A=1 cat "$MNT/twin/env"
}

test_a_fork_that_cannot_be_renamed_says_so_and_is_taken_up() {
    mount_fake
    fake set fork_name=ignored
    put "$BOX/env" A=1
    fake fault status route=patch status=402
    expect_refused EDQUOT put "$BOX/ctl" 'fork twin'
    noted "fork twin: it is called $(fake sandboxes | tail -n 1 | cut -c 1-8), .*is billed"
    is A=1 cat "$MNT/$(fake sandboxes | tail -n 1)/env"
    fake clear
    put "$BOX/ctl" 'fork twin'
    is $'demo\ntwin' fake sandboxes
}

# backends: plain
test_a_look_that_is_repeated_keeps_its_share_of_the_budget() {
    start_fake
    fake rate 40 3600
    mount_fake timeout=3
    exec 4<"$BOX"
    start_command job 'exec sleep 600'
    eventually guest_runs '^sleep 600'
    while (($(field "$MNT/.miosa/status" rate_remaining) > 10)); do
        put /dev/fd/4/ctl 'extend 60'
    done
    fake fault status route=extend status=422
    expect_errno EINVAL put /dev/fd/4/ctl 'extend 60' # what is known is now out of date
    looks=$(fake count route=get)
    fake fault stall route=get count=1
    rmdir /dev/fd/4/exec/job
    eventually requested $((looks + 1)) route=get
    expect_errno EINVAL put /dev/fd/4/ctl 'extend 60' # and so is the answer on its way
    fake clear
    eventually guest_lacks '^sleep 600'
    lacks 'rate limit' cat /dev/fd/4/errors
}

test_a_terminal_and_a_command_behave_alike_during_a_pause() {
    mount_fake
    fake fault stall route=pause
    put_by_rename "$BOX/ctl" pause
    eventually arrived route=pause
    mkdir "$BOX/pty/work"
    start_command job 'echo ran'
    is $'state starting\nstate starting' grep -h ^state "$BOX/pty/work/status" "$JOB/status"
    fake clear
    is ran cat "$JOB/stdout"
    eventually is running field "$BOX/pty/work/status" state
    requested 1 route=resume
}
