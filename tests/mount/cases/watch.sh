# watch/metrics and watch_all.

# last KEY [FILE]: of the newest line that a watcher has got.
last() {
    tail -n 1 "${2:-seen}" | jq -r ".$1"
}

lines_at_least() {
    (($(wc -l <"${2:-seen}") >= $1))
}

# watch_metrics [SANDBOX_DIRECTORY [FILE]]: until the first sample.
watch_metrics() {
    cat "${1:-$BOX}/watch/metrics" >"${2:-seen}" &
    eventually has '"mem_pct":[0-9]' cat "${2:-seen}"
}

# more_samples COUNT
more_samples() {
    eventually lines_at_least $(($(wc -l <seen) + $1))
    has '^[0-9]' last mem_pct
}

test_a_feed_gives_the_object_of_metrics_json_and_is_no_activity() {
    mount_checked
    watch_metrics
    local activity requests
    activity=$(fake show demo activity)
    more_samples 1
    requests=$(fake count route=get,terminal,exec,socket)
    more_samples 2
    expect_equal "$(tail -n 1 seen | jq -c keys_unsorted)" "$(jq -c keys_unsorted "$BOX/metrics.json")"
    is running last state
    is true last 'cpu_pct | . >= 0 and . <= 100'
    is "$(nproc --all)" last cpu_count
    is "$activity" fake show demo activity
    requested "$requests" route=get,terminal,exec,socket
    is 1 field "$MNT/.miosa/status" feeds
}

test_the_feed_and_the_probe_agree() {
    start_fake
    fake replace demo /proc/meminfo $'MemTotal: 1000 kB\nMemFree: 1 kB\nMemAvailable: 10 kB\n'
    mount_fake metrics_ttl=0
    cp "$BOX/metrics.json" probed
    watch_metrics
    local key
    for key in mem_pct mem_used_bytes mem_total_bytes disk_total_bytes cpu_count health; do
        is "$(last "$key" probed)" last "$key"
    done
    has 'memory at 99%' last reason
}

test_a_watched_sandbox_falls_asleep_on_time_and_the_feed_goes_on_after_a_resume() {
    mount_fake
    watch_metrics
    fake change demo timeout_sec=3
    fake set idle_clock=true
    eventually is stopped last state
    is asleep last health
    is null last cpu_pct
    never_woken
    fake change demo timeout_sec=3600 state=running
    eventually has '^[0-9]' last mem_pct
    lacks 'unknown|unresponsive' cat seen
    never_woken
}

test_watching_a_sleeping_sandbox_starts_nothing_and_a_destroyed_one_ends_the_stream() {
    start_fake
    fake change demo state=paused
    mount_fake
    cat "$BOX/watch/metrics" >seen &
    eventually is asleep last health
    put "$BOX/ctl" 'destroy demo'
    wait $!
    is $'asleep\nfailed' jq -r .health seen
    requested 0 route=terminal,exec
}

test_a_feed_outlasts_a_break_for_free() {
    mount_fake
    watch_metrics
    local activity
    activity=$(fake show demo activity)
    fake reset_all
    eventually requested 2 route=socket
    more_samples 2
    is "$activity" fake show demo activity
}

test_a_feed_is_not_typed_again_after_a_break() {
    start_fake
    fake set terminal_command=ignored
    mount_fake
    watch_metrics
    fake reset_all
    eventually has 'would keep the sandbox awake' last reason
    is unknown last health
    requested 1 route=terminal
    in_guest true
    eventually has '^[0-9]' last mem_pct
}

test_a_silent_guest_is_unresponsive() {
    mount_fake
    watch_metrics
    kill -STOP "$(holder_pid)"
    eventually is unresponsive last health
    is null last mem_pct
    kill -CONT "$(holder_pid)"
    eventually has '^[0-9]' last mem_pct
}

test_a_silent_network_is_not_the_guests_fault() {
    mount_fake timeout=300
    watch_metrics
    fake down black_hole
    eventually is null last mem_pct
    is unknown last health
    fake up
    eventually has '^[0-9]' last mem_pct
}

test_without_the_channel_there_is_no_feed() {
    mount_fake channel=off
    expect_refused ENOTSUP cat "$BOX/watch/metrics"
    unmount
    fake machine demo vax
    mount_fake
    expect_refused ENOTSUP cat "$BOX/watch/metrics"
    noted 'watch/metrics: .*vax'
    requested 0 route=exec
}

test_walks_stay_out_and_searches_start_nothing() {
    mount_fake
    is .watch readlink "$BOX/watch"
    is $'events\nmetrics' ls "$BOX/watch/"
    is events ls "$MNT/.miosa/watch/"
    lacks 'events' find "$MNT"
    refute grep -r health "$BOX/watch/" "$MNT/.miosa/watch/"
    tar -cf all.tar -C "$MNT" --exclude=new --warning=no-file-shrank . || expect_equal $? 1
    requested 0 route=terminal,events
}

test_a_stream_can_be_polled_and_interrupted() {
    mount_fake
    python3 - "$BOX/watch/metrics" <<'END'
import json, os, select, sys
stream = os.open(sys.argv[1], os.O_RDONLY | os.O_NONBLOCK)
for _ in range(2):
    assert select.select([stream], [], [], 30)[0]
    assert "health" in json.loads(os.read(stream, 65536).splitlines()[0])
END
    in_background cat "$BOX/watch/events"
    interrupt $!
}

test_watch_all_keeps_every_file_fresh_with_no_probe() {
    start_fake
    fake add name=second
    fake add name=napping state=paused
    mount_fake watch_all probe_all
    has '^[0-9]' field "$BOX/metrics" mem_pct
    eventually is 2 field "$MNT/.miosa/status" feeds
    is 1 field "$MNT/.miosa/status" watch_all
    local activity sampled
    activity=$(fake show demo activity) sampled=$(field "$BOX/metrics" sampled_at)
    eventually differs "$sampled" field "$BOX/metrics" sampled_at
    is asleep field "$MNT/napping/metrics" health
    is 2 grep -cE $'\t(ok|warning)(\t[0-9.]+){3}$' "$MNT/.miosa/sandboxes"
    is 2 grep -c '^miosa_sandbox_memory_ratio' "$MNT/.miosa/metrics.prom"
    grep -r --exclude=ports . "$BOX" >/dev/null
    is "$activity" fake show demo activity

    fake add name=late
    fake change second state=paused
    eventually has '^miosa_sandbox_memory_ratio.*"late"' cat "$MNT/.miosa/metrics.prom"
    eventually lacks '_ratio.*"second"' cat "$MNT/.miosa/metrics.prom"
    requested 0 route=exec
    never_woken
}

test_watch_all_never_falls_back_to_probing() {
    mount_fake watch_all channel=off
    is unknown field "$BOX/metrics" health
    has 'channel, which is off' field "$BOX/metrics" reason
    lacks _pct cat "$BOX/metrics"
    has $'\tunknown\t-\t-\t-$' cat "$MNT/.miosa/sandboxes"
    requested 0 route=exec,terminal
}

test_feeds_start_from_half_of_the_rate_budget() {
    start_fake
    fake add_many 30
    fake rate 44 3600
    mount_fake watch_all
    eventually has 'waits its turn' cat "$MNT"/*/metrics
    eventually has '^[1-9]' field "$MNT/.miosa/status" feeds
    expect_between "$(fake count route=terminal)" 1 20
    is hello in_terminal 'echo hello'
    is 0 fake rate_refusals
    crash_daemon # the budget has no room for all deletes
    fake rate 0 0
    mount_fake
    eventually no_terminals_left
}

at_the_limit() {
    start_fake
    fake add name=second
    fake add name=third
    fake set terminal_limit=2 "ws_refusal=$1"
    fake change third state=paused
    mount_fake watch_all
    eventually is 2 field "$MNT/.miosa/status" feeds
    fake change third state=running
    eventually has 'limit on terminals' cat "$MNT/third/metrics"
    is 2 field "$MNT/.miosa/status" feeds

    BOX=$MNT/third is hello in_terminal 'echo hello'
    has 'watch/metrics: .*the feed gave up its own' cat "$MNT/.miosa/errors"
    is 1 grep -c 'limit on terminals' <(cat "$MNT"/{demo,second}/metrics)
    eventually has '^[0-9]' field "$MNT/third/metrics" mem_pct
}

test_feeds_give_way_to_a_terminal_at_close_4013() {
    at_the_limit close
}

test_feeds_give_way_to_a_terminal_at_a_429() {
    at_the_limit status
}

test_a_feed_on_local() {
    mount_local
    watch_metrics
    put "$BOX/ctl" pause
    eventually is asleep last health
    put "$BOX/ctl" resume
    eventually has '^[0-9]' last mem_pct
}
