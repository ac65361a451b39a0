# Sampling, sharing and health. metrics_figures.sh has the arithmetic.

KEYS='state health cpu_pct mem_pct disk_pct cpu_count load1 mem_used_bytes mem_total_bytes
    disk_used_bytes disk_total_bytes sampled_at'

has_live_figures() {
    cat "$BOX/metrics" >sample
    for key in $KEYS; do
        field sample "$key"
    done
    has '^(ok|warning)$' field sample health
    has '^[0-9]+\.[0-9]$' field sample cpu_pct
    is $(($(field /proc/meminfo MemTotal: | tr -dc 0-9) * 1024)) field sample mem_total_bytes
    has '^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:]{8}Z$' field sample sampled_at
    expect_between $((${EPOCHREALTIME%.*} - $(date -d "$(field sample sampled_at)" +%s))) 0 60
}

# has_no_figures HEALTH [SANDBOX]
has_no_figures() {
    cat "$MNT/${2:-demo}/metrics" >sample
    is "$1" field sample health
    has . field sample reason
    lacks '_pct|_used_|^load1' cat sample
}

test_gives_live_figures_from_one_exec() {
    mount_fake
    has_live_figures
    requested 1 route=exec
}

test_gives_live_figures_on_local() {
    mount_local
    has_live_figures
}

test_works_with_busybox_alone_and_short_commands() {
    start_fake
    fake busybox demo
    fake change demo runtime=soma
    fake set envelope=bare
    mount_fake
    has_live_figures
}

test_the_users_env_does_not_spoil_the_probe() {
    mount_fake
    put "$BOX/env" $'PATH=/nowhere\nDF_BLOCK_SIZE=1G\nLC_ALL=de_DE.UTF-8'
    has_live_figures
}

test_json_has_the_same_keys_and_values() {
    mount_fake metrics_ttl=600
    cat "$BOX/metrics" >sample
    while read -r key value; do
        jq -e --arg key "$key" --arg value "$value" \
            '.[$key] == ($value | tonumber? // $value)' "$BOX/metrics.json"
    done <sample
    is "$(xargs -n 1 <<<"$KEYS reason" | sort)" jq -r 'keys[]' "$BOX/metrics.json"
    requested 1 route=exec
}

# all_wait_for KERNEL_FUNCTION PID...
all_wait_for() {
    for pid in "${@:2}"; do
        [[ $(<"/proc/$pid/wchan") =~ $1 ]] || return
    done
}

test_a_hundred_readers_share_one_exec() {
    mount_fake metrics_ttl=600
    mkfifo gate
    local readers=()
    for number in {1..100}; do
        (read -r <gate || true && exec cat "$BOX/metrics" >"sample$number") &
        readers+=($!)
    done
    eventually all_wait_for 'wait_for_partner|fifo_open' "${readers[@]}"
    fake fault stall route=exec
    : >gate
    eventually all_wait_for request_wait_answer "${readers[@]}"
    fake clear
    wait "${readers[@]}"
    requested 1 route=exec
    expect_equal "$(cat sample* | grep -c '^mem_pct')" 100
}

test_readers_within_the_ttl_share_a_sample() {
    mount_fake metrics_ttl=600
    first=$(<"$BOX/metrics")
    for _ in {1..20}; do
        is "$first" cat "$BOX/metrics"
    done
    requested 1 route=exec
}

test_a_stale_sample_is_replaced_only_when_read() {
    mount_fake metrics_ttl=0.1
    cat "$BOX/metrics"
    before=$(fake count)
    sleep 2 # An idle mount must stay silent.
    requested "$before"
    cat "$BOX/metrics"
    requested 2 route=exec
}

test_a_sleeping_sandbox_is_not_woken() {
    start_fake
    for state in paused stopped starting hibernating; do
        fake add name=$state state=$state
    done
    mount_fake
    for state in paused stopped starting; do
        has_no_figures asleep $state
        is $state field sample state
    done
    lacks _pct cat "$MNT/hibernating/metrics"
    jq -e '.health == "asleep" and has("cpu_pct") and .cpu_pct == null' "$MNT/paused/metrics.json"
    requested 0 route=exec,stream,resume
}

test_a_sandbox_paused_elsewhere_is_not_woken() {
    mount_fake
    has_live_figures
    fake change demo state=paused
    sleep 2.1 # The longest that a sighting as running is trusted.
    has_no_figures asleep
    is 0 fake show demo wakes
}

test_a_failed_sandbox_reads_failed() {
    start_fake
    fake change demo state=error
    mount_fake
    has_no_figures failed
    requested 0 route=exec
}

test_a_failed_probe_reads_unresponsive() {
    mount_fake metrics_ttl=0
    fake fault status route=exec status=502 code=AGENT_UNAVAILABLE
    has_no_figures unresponsive
    is running field sample state
    fake clear
    eventually has '^mem_pct' cat "$BOX/metrics"
}

test_a_probe_that_timed_out_reads_unresponsive() {
    mount_fake metrics_ttl=0
    fake fault reply route=exec count=1 \
        text='{"stdout": "", "stderr": "", "exit_code": -1, "timed_out": true}'
    has_no_figures unresponsive
    fake fault status route=exec status=504
    has_no_figures unresponsive
}

test_a_stalled_probe_ends_and_delays_no_other_sandbox() {
    start_fake
    fake add name=well
    mount_fake timeout=300
    fake fault stall route=exec sandbox=demo
    cat "$BOX/metrics" >stalled &
    eventually arrived route=exec
    has '^mem_pct' cat "$MNT/well/metrics"
    blocked $!
    wait $!
    is unresponsive field stalled health
}

test_a_reply_that_makes_no_sense_never_fails_the_read() {
    mount_fake metrics_ttl=0
    for action in html truncated wrong_type; do
        fake fault $action route=exec count=1
        has_no_figures unknown
    done
    is 3 fake injected
}

# And a probe was sent. It then lifts the faults.
probe_reads_unknown() {
    local before
    before=$(fake count route=exec)
    has_no_figures unknown
    differs "$before" fake count route=exec
    fake clear
}

test_a_probe_that_the_service_does_not_answer_blames_no_sandbox() {
    mount_fake metrics_ttl=0
    cat "$BOX/watch/events" >events &
    eventually arrived route=events
    for fault in reset lost_reply 'html status=502' 'html status=504' 'status status=500' \
        'status status=503' 'status status=502 code=BAD_GATEWAY' '429 retry_after=60'; do
        eventually has '^mem_pct' cat "$BOX/metrics"
        # shellcheck disable=SC2086
        fake fault $fault route=exec
        probe_reads_unknown
    done
    eventually has '"health":"unknown"' cat events
    lacks '"unresponsive"' cat events
}

test_every_view_says_unknown_when_connections_are_reset() {
    mount_fake metrics_ttl=600
    fake fault reset route=exec
    probe_reads_unknown
    is unknown jq -r .health "$BOX/metrics.json"
    lacks unresponsive cat "$MNT/.miosa/"{metrics.prom,sandboxes}
    lacks unresponsive miosafs top --once
}

test_silence_blames_no_sandbox_while_the_service_is_silent_too() {
    mount_fake metrics_ttl=0 timeout=300
    local tries=0
    # On a slow machine the state may be too old for a probe, and then it takes another try.
    until fake log route=exec | jq -se 'any(.spoilt)'; do
        expect_between $((++tries)) 1 10 tries
        fake clear
        eventually has '^mem_pct' cat "$BOX/metrics"
        fake fault stall
        has_no_figures unknown
    done
}

test_a_probe_on_a_broken_channel_reads_unknown() {
    mount_fake metrics_ttl=0 timeout=300
    start_command job 'echo started; exec sleep 600'
    eventually is started cat "$JOB/log"
    kill -STOP "$(holder_pid)"
    has_no_figures unresponsive
    kill -CONT "$(holder_pid)"
    eventually has '^mem_pct' cat "$BOX/metrics"

    fake fault reset route=terminal,socket,exec
    fake cut in 1 on=open
    has_no_figures unknown
    is 1 fake cuts
}

test_an_outage_reads_unknown() {
    mount_fake
    has_live_figures
    fake down refuse
    eventually has_no_figures unknown
    jq -e '.health == "unknown" and .mem_pct == null' "$BOX/metrics.json"
    fake up
    eventually has '^mem_pct' cat "$BOX/metrics"
}

test_the_services_text_adds_no_line() {
    mount_fake
    fake fault status route=exec status=502 code=AGENT_UNAVAILABLE 'message="x\nhealth ok\u001b[0m"'
    has_no_figures unresponsive
    lacks '^health ok|[[:cntrl:]]' cat sample
}

test_an_interrupted_reader_leaves_the_probe_to_the_others() {
    mount_fake metrics_ttl=600
    fake fault stall route=exec
    in_background cat "$BOX/metrics"
    local first=$!
    eventually arrived route=exec
    in_background cat "$BOX/metrics" >sample
    interrupt $first
    fake clear
    wait $!
    field sample mem_pct
    requested 1 route=exec
}
