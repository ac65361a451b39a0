# The rate budget, the retry rules, and the table in docs/costs.md.

remaining() {
    field "$MNT/.miosa/status" rate_remaining
}

# backends: plain
test_the_reserve_serves_when_pollers_have_spent_the_rest() {
    start_fake
    fake rate 120 600
    fake fault reply route=exec 'body=/proc/stat' 'text={"stdout":"","exit_code":1}'
    mount_fake metrics_ttl=0
    for _ in 1 2 3; do
        while :; do cat "$BOX/metrics" >/dev/null; done &
    done
    WAIT_MAX=60 eventually has 'rate limit' cat "$BOX/metrics"
    # On a slow machine, a check of the link may have taken from the reserve.
    expect_between $(($(remaining) + $(fake count route=whoami) - 1)) 30 33 'the reserve'

    is typed in_terminal 'echo typed'
    is run in_guest 'echo run'
    start_command job 'echo begun; sleep 4321'
    eventually has begun cat "$JOB/log"
    rmdir "$JOB"
    eventually guest_lacks 'sleep 4321'
    eventually no_terminals_left
    put "$MNT/.miosa/ctl" 'create one'
    put "$MNT/one/ctl" $'pause\nresume\nextend 70'
    is 70 field "$MNT/one/status" timeout_sec
    put "$MNT/one/ctl" 'destroy one'
    is demo fake sandboxes
    is 0 fake rate_refusals
}

# backends: plain
test_a_verb_waits_for_the_next_window() {
    start_fake
    fake rate 4 2
    mount_fake timeout=2
    put "$BOX/ctl" $'pause\nresume\nfork copy\ndestroy demo'
    is copy fake sandboxes
    is 0 fake rate_refusals
}

test_past_its_deadline_a_verb_is_busy_and_never_sent() {
    start_fake
    fake rate 3 600
    mount_fake lifecycle_timeout=2
    put "$BOX/ctl" 'extend 70' # done, though no request is left to look at the result
    expect_refused EBUSY put "$MNT/.miosa/ctl" 'create one'
    lacks 'may have been made' cat "$MNT/.miosa/errors"
    expect_refused EBUSY put "$BOX/ctl" 'extend 60'
    requested 3
}

test_twenty_ci_jobs_side_by_side() {
    local number jobs=()
    recipe ci-job
    start_fake
    fake rate 40 2
    fake set start_delay=0.2
    mount_fake
    for number in {1..20}; do
        mkdir "$number"
        put "$number/input" "$number"
        ./ci-job "$number" 'read n <input; echo $((n * n)) >out/square' &
        jobs[number]=$!
    done
    for number in {1..20}; do
        wait "${jobs[number]}"
        is $((number * number)) cat "$number/out/square"
    done
    is demo fake sandboxes
    requested 20 route=create
    requested 0 answer=429
    is 0 field "$MNT/.miosa/status" commands
}

# attempts COUNT ROUTE ERRNO LINE FAULT...: under the fault, the verb is sent that many times.
attempts() {
    local before
    before=$(fake count "route=$2")
    fake fault "${@:5}" "route=$2"
    if [[ $3 == ok ]]; then
        put "$BOX/ctl" "$4"
    else
        expect_errno "$3" put "$BOX/ctl" "$4"
    fi
    fake clear
    requested $((before + $1)) "route=$2"
}

test_only_what_is_harmless_is_repeated() {
    local invitation='text={"error":{"code":"BUSY","retryable":true}}' began
    mount_fake
    attempts 4 extend EIO 'extend 60' status
    attempts 3 extend ok 'extend 60' reset count=2
    attempts 1 extend EINVAL 'extend 60' status status=422
    attempts 1 extend EIO 'extend 60' status status=503 retry_after=31
    attempts 4 fork EIO 'fork copy' status
    attempts 1 fork EDQUOT 'fork other' 429 code=SANDBOX_LIMIT_REACHED
    attempts 1 pause EIO pause status
    attempts 2 pause ok pause reply status=500 "$invitation" count=1
    began=${EPOCHREALTIME/./}
    attempts 2 resume ok resume 429 retry_after=2 count=1
    ((${EPOCHREALTIME/./} - began >= 1950000)) || fail 'Retry-After was not obeyed'
    attempts 4 destroy ok 'destroy demo' status status=502 count=3
}

# counted OPERATION COMMAND...: it makes as many requests as that row of docs/costs.md says. On a
# slow machine, each second since HEARD may add a look at the state.
counted() {
    local before stated
    stated=$(awk -F ' *[|] *' -v row="$1" '{ gsub(/`/, "") } $2 == row { print $3 }' \
        "$TESTS/../docs/costs.md" | grep -x '[0-9]*')
    before=$(fake count)
    "${@:2}" >/dev/null
    eventually is 0 field "$MNT/.miosa/status" pending_cleanups
    expect_between $(($(fake count) - before)) "$stated" \
        $((stated + (${EPOCHREALTIME/./} - HEARD) / 1000000)) "requests for $1"
}

warm() {
    HEARD=${EPOCHREALTIME/./}
    expect_errno EEXIST put "$MNT/.miosa/ctl" 'create demo' # which lists anew
    counted "$@"
}

cold() {
    sleep 3.1 # the age of the facts is what is tested
    HEARD=${EPOCHREALTIME/./}
    counted "$1, cold" "${@:2}"
}

kill_a_command() {
    start_command job 'echo begun; sleep 300'
    eventually has begun cat "$JOB/log"
    put "$JOB/ctl" kill
}

command_after_a_break() {
    fake reset_all
    in_guest true
}

test_the_costs_of_the_channel_are_as_documented() {
    mount_fake
    warm 'Opening the channel' named_terminal work
    warm 'A terminal or a command on an open channel' in_terminal true
    warm 'A terminal or a command on an open channel' in_guest true
    warm 'metrics on an open channel' cat "$BOX/metrics"
    warm 'A command after a break' command_after_a_break
}

# backends: plain
test_the_costs_are_as_documented() {
    start_fake
    HEARD=${EPOCHREALTIME/./}
    counted Mounting mount_fake metrics_ttl=600
    cold ls ls "$MNT"
    cold status cat "$BOX/status"
    warm 'metrics.prom, at first' cat "$MNT/.miosa/metrics.prom"
    cold metrics.prom cat "$MNT/.miosa/metrics.prom"
    warm sandboxes cat "$MNT/.miosa/sandboxes"
    warm usage cat "$BOX/usage"
    cold .miosa/usage cat "$MNT/.miosa/usage"
    warm processes cat "$BOX/processes"
    warm 'ls -lR' ls -lR "$MNT"
    warm status cat "$BOX/status"
    warm 'env, read or written' sed -i '$a A=1' "$BOX/env"
    is 0 fake show demo activity
    cold metrics cat "$BOX/metrics"
    warm 'metrics, again within metrics_ttl' cat "$BOX/metrics"
    is 1 fake show demo activity
    warm 'A terminal, plain' in_terminal true
    warm 'A command, plain' in_guest true
    warm 'A command that is killed, plain' kill_a_command
    warm create put "$MNT/.miosa/ctl" 'create one'
    warm metrics cat "$MNT/one/metrics"
    warm fork put "$BOX/ctl" 'fork two'
    warm ports cat "$BOX/ports"
    warm snapshots cat "$BOX/snapshots"
    for verb in 'publish 80' 'unpublish 80' 'idle 0' 'always_on 0' 'rename demo' 'snapshot good'; do
        warm "${verb% *}" put "$BOX/ctl" "$verb"
    done
    warm restore put "$BOX/ctl" 'restore good three'
    put "$MNT/three/ctl" 'destroy three'
    warm unsnapshot put "$BOX/ctl" 'unsnapshot good'
    for verb in stop resume 'extend 60' pause; do
        warm "${verb% *}" put "$BOX/ctl" "$verb"
    done
    warm 'A verb for the present state' put "$BOX/ctl" pause
    warm 'A command on a paused sandbox, plain' in_guest true
    unmount
    mount_fake probe_all
    warm 'metrics.prom with probe_all, 3 running, at first' cat "$MNT/.miosa/metrics.prom"
    warm destroy put "$BOX/ctl" 'destroy demo'
}
