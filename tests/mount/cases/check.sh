# miosafs check. A run mostly waits, so each case has several servers, and checks them at once.
# shellcheck disable=SC2030,SC2031 # each trial has its own variables

# trial NAME FAKE_VERB...: starts a check of a new server, prepared by these verbs, in the
# background. Its output will be in NAME, and its exit status in NAME.status.
trial() (
    local name=$1 verb status=0
    export HARNESS=$HARNESS/trial-$name KEY_FILE=$WORK/$name.key CASE=$CASE/$name
    mkdir -p "$HARNESS" "$CASE"
    start_fake
    fake set idle_clock=true pause=frozen
    [[ $name == one ]] || fake each_new replace /etc/miosa/identity.env "A='1'"
    for verb in "${@:2}"; do
        # shellcheck disable=SC2086
        fake $verb
    done
    miosafs check "$FAKE_URL" -o "key_file=$KEY_FILE,state_dir=$STATE" --yes >"$name" 2>/dev/null ||
        status=$?
    eventually is demo fake sandboxes
    is 0 fake count sandbox=demo
    no_terminals_left
    kill "$(<"$HARNESS/fake.pid")"
    is '' cat "$HARNESS/fake.log"
    lacks "$FAKE_KEY|stream_[0-9a-f]{8}|session_id=|demo" cat "$name"
    is 0 awk '!/^(ok|differs|failed|skipped) / { n++ } END { print n + 0 }' "$name"
    echo "$status" >"$name.status"
)

# shows NAME STATUS VERDICT:ROW...: these, and no others, differ or fail.
shows() {
    wait
    sed -i '/^differs  *agent_browser .*no agent-browser/d' "$1" # no guest of the fake has it
    expect_equal "$(awk '/^(differs|failed)/ { print $1 ":" $2 }' "$1" | sort | xargs)" \
        "$(printf '%s\n' "${@:3}" | sort | xargs)" "what $1 shows:"$'\n'"$(sed /^ok/d "$1")"$'\n'
    is "$2" cat "$1.status"
}

test_the_usual_service_and_the_dialects_that_the_mount_copes_with() {
    trial usual &
    trial one 'set envelope=bare list_shape=page error_body=auth error_codes=lower destroyed=listed' \
        'set exec_timeout=504 stream=chunks stream_errors=event exec_ends=eof ws_query=false' \
        'set ws_auth=token ws_refusal=close ws_subprotocol=silent exit_frame=false events=false' \
        'set terminal_env=ignored pty_survives_close=false pause=running preview_list=items' \
        'set usage=false top=false upload_limit=10000000 mangle=input_7bit' 'rate 0 0' \
        'set start_delay=0.3 halt_delay=0.3 fork_holds=processes snapshot_keep=ignored' \
        'set patch_asleep=refused var_tmp_on_stop=emptied' &
    trial two 'set list_shape=data error_body=text stream=line_chunks stream_errors=status' \
        'set ws_at=other_port terminal_command=ignored preview_list=previews snapshots=false' \
        'set mangle=output_7bit terminal_limit=1 spending=data pause=killed sandbox_limit=2' \
        'each_new busybox' 'each_new no_workspace' &
    trial soma 'each_new soma' 'set error_body=flat ws_auth=key' &

    wait
    has '^differs +agent_browser +the guest has no agent-browser' cat usual
    shows usual 0
    is 'round_trip transfer_rate' xargs <<<"$(tail -n 2 usual | awk '$1 == "ok" { print $2 }')"
    lacks ^skipped cat usual
    has '^ok +fork +a copy holds only the disk' cat usual
    shows one 0 differs:{envelope,listing,error_body,destroyed,exec_timeout,stream,stream_errors} \
        differs:{background,terminal_url,terminal_key,refusal,subprotocol,exit_frame,events} \
        differs:{terminal_env,close,paused_processes,previews,usage,account_usage,processes,files} \
        differs:{eight_bits,channel,rate_headers,fork,snapshot_keep,identity_env} \
        differs:{stopped_timeouts,stopped_files}
    has 'error_body .*no message, and codes are in lower case' cat one
    has 'eight_bits .*in input;' cat one
    shows two 0 differs:{listing,error_body,stream,stream_errors,terminal_url,terminal_command} \
        differs:{previews,snapshots,eight_bits,channel,two_terminals,guest_tools,workspace} \
        differs:{usage_shape,paused_processes}
    has 'paused_processes +they do not outlast a pause' cat two
    has '^skipped +fork' cat two
    shows soma 0 differs:{runtime,error_body,exec_timeout,longest_timeout,overlap,much_output} \
        differs:{stream,stream_errors,terminal_token,terminal_command,terminal_env,two_terminals}
    is '' ls "$STATE"
}

test_what_would_cost_money_or_not_work_is_a_failure() {
    trial output 'set also_activity=output also_wakes=usage error_body=detail mangle=output_utf8' \
        'set preview_visibility=ignored snapshot_end=failed patch=ignored ws_token=false' &
    trial ping 'set also_activity=ping also_wakes=terminal error_body=errors mangle=xon_xoff' \
        'set input_activity=false spending=empty' 'fault status route=fork status=403' &
    trial usage 'set also_activity=usage error_body=plain pongs=false previews=false mangle=nul' \
        'set also_wakes=patch' 'fault lost_reply route=fork' &
    trial cut 'set idle_clock=false terminal_lifetime=4 error_body=empty mangle=crlf' \
        'set ws_at=other_host' 'each_new machine vax' 'fault stall route=events' \
        'fault status route=usage status=500 nth=2' &
    trial full 'set sandbox_limit=1' &
    trial nameless 'set create_name=ignored patch=ignored' &
    trial unsure 'fault status route=create status=502' &

    shows output 1 failed:{idle_output,asleep,previews,snapshots,settings,timeouts} \
        differs:{error_body,eight_bits,channel,terminal_token,stopped_timeouts}
    shows ping 1 failed:{idle_pings,idle_input,asleep,fork} \
        differs:{error_body,eight_bits,channel,account_usage}
    shows usage 1 failed:{idle_usage,pongs,previews,stopped_timeouts} \
        differs:{error_body,eight_bits,channel,listeners}
    shows cut 0 differs:{error_body,eight_bits,channel,quiet_terminal,terminal_url,architecture} \
        differs:events
    has '^skipped +idle_clock' cat cut
    has '^skipped +asleep' cat cut
    shows full 1 failed:create
    has '^skipped +destroy +nothing was made' cat full
    shows nameless 1 failed:create
    shows unsure 1 failed:{create,destroy}
}

test_it_works_on_local_beside_a_mount() {
    mount_local
    mount --bind /usr/local/lib/miosafs-tests/old /usr/local/sbin
    miosafs check local -o "state_dir=$STATE" <<<yes >said
    has '^ok +agent_browser +the guest has agent-browser 0.26.0$' cat said
    lacks '^(differs|failed)' cat said
    has '^ok +idle_feed' cat said
    is demo ls "$MNT"
}

test_it_names_the_cure_if_no_guest_program_suits_the_service() {
    mkdir bin
    cp /usr/local/bin/miosafs{,-guest} bin
    local check=(expect_status 1 bin/miosafs check https://localhost:1 -o "state_dir=$STATE")
    # The machine in its ELF header becomes arm64, and that of its copy x86-64.
    printf '\xb7' | dd of=bin/miosafs-guest bs=1 seek=18 conv=notrunc status=none
    "${check[@]}" >said </dev/null
    has '^differs +guest_program .*scripts/install-packages.*musl-dev:amd64' cat said

    cp bin/miosafs-guest{,-x86_64}
    printf '\x3e' | dd of=bin/miosafs-guest-x86_64 bs=1 seek=18 conv=notrunc status=none
    "${check[@]}" >said </dev/null
    has '^ok +guest_program .*miosafs-guest-x86_64' cat said

    rm bin/miosafs-guest
    "${check[@]}" >said </dev/null
    has '^differs +guest_program .*install miosafs again' cat said
}

test_it_asks_first_and_looks_at_this_machine_before_that() {
    start_fake
    local check=(miosafs check "$FAKE_URL" -o "state_dir=$STATE")
    expect_status 1 "${check[@]}" >said </dev/null
    has '^failed +key .*MIOSA_API_KEY' cat said
    has '^skipped +create' cat said
    expect_failure 'under 1 cent' "${check[@]}" -o "key_file=$KEY_FILE" <<<n
    expect_failure 'give --yes' "${check[@]}" -o "key_file=$KEY_FILE" </dev/null
    requested 0

    mount --bind /dev/null /dev/fuse
    fake key another
    expect_status 1 "${check[@]}" -o "key_file=$KEY_FILE" --yes >said
    has '^failed +mounting' cat said
    has '^failed +service .*refused the key' cat said
}

test_a_signal_destroys_the_sandbox_also_during_a_create_or_fork() {
    start_fake
    local route before count=0
    for route in create exec fork; do
        [[ $route != fork ]] || count=$((count + 1)) # the copy
        before=$(fake count "route=$route")
        fake fault stall_reply "route=$route" seconds=1 count=1
        env --default-signal miosafs check "$FAKE_URL" --yes \
            -o "key_file=$KEY_FILE,state_dir=$STATE" >said &
        eventually differs "$before" fake count "route=$route"
        interrupt $!
        has '^ok +destroy' cat said
        requested $((++count)) route=destroy
        is demo fake sandboxes
    done
}

test_the_destroy_waits_out_an_outage() {
    start_fake
    fake fault stall route=exec
    env --default-signal miosafs check "$FAKE_URL" --yes \
        -o "key_file=$KEY_FILE,state_dir=$STATE,trace=$WORK/trace" >said &
    eventually arrived route=exec
    fake down refuse
    eventually has 'link state=down' cat trace
    kill -INT $!
    eventually has '^skipped .*interrupted' cat said
    fake up
    expect_status 130 wait $!
    has '^ok +destroy' cat said
    is demo fake sandboxes
}

test_it_hides_other_sandboxes_names_whole() {
    start_fake
    fake add name=box >/dev/null
    fake add name=box-merger >/dev/null
    fake fault status route=create status=403 'message=no sandbox beside box-merger'
    expect_status 1 miosafs check "$FAKE_URL" --yes -o "key_file=$KEY_FILE,state_dir=$STATE" >said
    has 'no sandbox beside \*{3}\)' cat said
}

test_errors_lead_to_it() {
    mount_fake
    fake fault html route=usage status=200
    expect_refused EIO cat "$BOX/usage"
    noted 'run `miosafs check`'
}
