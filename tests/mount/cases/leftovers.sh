# Nothing of ours stays in a guest, however a command fails.
# backends of all: plain

guest_is_clean() {
    is '' ls -A "$(guest_file /tmp)"
    guest_lacks 'miosafs'
    is 0 field "$MNT/.miosa/status" pending_cleanups
}

long_script() {
    echo 'touch ran'
    printf '#%.0s\n' {1..31000}
}

test_an_uploaded_script_that_never_runs_is_removed() {
    mount_fake
    put "$BOX/env" TOKEN=secret
    for fault in 'status route=stream status=402' 'status route=stream' 'lost_reply route=upload'; do
        # shellcheck disable=SC2086
        fake fault $fault
        start_command job "$(long_script)"
        is 125 cat "$JOB/wait"
        fake clear
        eventually guest_is_clean
    done
    absent "$(guest_file /workspace/ran)"
}

test_a_script_that_is_removed_during_its_upload_is_removed() {
    mount_fake
    fake fault stall route=upload
    start_command job "$(long_script)"
    eventually arrived route=upload
    rmdir "$JOB"
    fake clear
    eventually arrived route=upload answer=200
    eventually guest_is_clean
}

test_an_early_reset_leaves_no_directory() {
    mount_fake
    for fault in reset lost_reply 'cut after=0' 'cut after=1'; do
        # shellcheck disable=SC2086
        fake fault $fault route=stream count=1
        start_command "${fault// /_}" 'echo done'
        is unknown cat "$JOB/wait"
        has 'look before you repeat it' field "$JOB/status" last_error
    done
    eventually requested 4 route=exec answer=200
    WAIT_MAX=40 eventually guest_is_clean
}

test_a_late_start_is_barred_and_leaves_nothing() {
    mount_fake
    fake fault stall route=stream
    start_command job 'touch ran'
    eventually arrived route=stream
    put "$JOB/ctl" kill
    fake clear
    eventually arrived route=stream answer=200
    eventually guest_is_clean
    absent "$(guest_file /workspace/ran)"
}

test_a_stopped_sandbox_is_cleaned_once_it_runs_again() {
    mount_fake
    start_command job 'exec sleep 600'
    eventually is running field "$JOB/status" state
    put "$BOX/ctl" stop
    is unknown cat "$JOB/wait"
    eventually is 0 field "$MNT/.miosa/status" pending_cleanups
    is 0 fake show demo wakes
    put "$BOX/ctl" resume
    eventually guest_is_clean
}
