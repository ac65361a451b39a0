# watch/events.

# listen [FILE]: the open returns once the mount listens.
listen() {
    exec 4<"${1:-$MNT/.miosa/watch/events}"
    cat <&4 >seen &
    exec 4<&-
}

# heard FILTER: jq finds such a line.
heard() {
    eventually has . jq -c "select($1)" seen
}

others_changes() {
    fake change demo state=paused
    listen
    local id
    id=$(fake add name=new size=medium)
    heard ".event == \"created\" and .sandbox == \"new\" and .id == \"$id\" and .size == \"medium\""
    fake change new state=stopped name=$'old\e[2J'
    heard '.event == "state" and .state == "stopped" and .previous_state == "running"'
    heard '.event == "renamed" and .name == "old [2J" and .previous_name == "new"'
    fake change "$id" state=destroyed
    heard ".event == \"destroyed\" and .id == \"$id\""
    is 4 grep -cE '^\{"time":"20[-0-9]+T[:0-9]+Z","sandbox":"[^"]+","id":"[^"]+","event":' seen
    is 4 grep -c '' seen
    is 0 fake show demo activity
}

test_other_clients_changes_show() {
    mount_fake
    others_changes
}

test_they_show_where_the_service_has_no_stream() {
    mount_fake
    fake set events=false
    others_changes
    requested 1 route=events
}

test_the_services_stream_is_a_cue() {
    start_fake
    fake add_many 450 state=paused
    fake rate 40 3600 # so that rounds are half a minute apart
    mount_fake
    listen
    eventually is 1 fake listeners
    fake change demo state=paused
    heard '.state == "paused"'
}

test_nothing_is_asked_once_the_reader_has_gone() {
    mount_fake
    listen
    eventually is 1 fake listeners
    interrupt $! TERM
    eventually is 0 fake listeners
    local requests
    requests=$(fake count)
    sleep 3 # a round would have come
    requested "$requests"
}

test_a_sandboxs_stream_has_its_own_and_ends_with_it() {
    start_fake
    fake add name=other
    mount_fake
    listen "$BOX/watch/events"
    local reader=$!
    put "$MNT/other/ctl" pause
    start_command build 'exit 3'
    heard '.event == "command_ended" and .name == "build" and .exit_code == 3 and .state == "exited"'
    named_terminal work
    put "$PTY/ctl" hangup
    heard '.event == "terminal_ended" and .name == "work"'
    cat "$BOX/metrics" "$BOX/metrics" >/dev/null
    heard '.event == "health" and .previous_health == null'
    put "$BOX/ctl" 'destroy demo'
    wait "$reader"
    is destroyed jq -rs 'last.event' seen
    lacks other cat seen
}

test_changes_during_an_outage_show_after_it() {
    mount_fake
    listen
    fake down refuse
    eventually has '\.miosa/watch: ' cat "$MNT/.miosa/errors"
    expect_refused EHOSTUNREACH cat "$BOX/watch/events"
    fake change demo state=stopped
    fake up
    heard '.state == "stopped"'
}

test_a_slow_reader_is_told_what_it_missed() {
    mount_fake
    local first
    exec 4<"$MNT/.miosa/watch/events"
    fake add name=first
    IFS= read -rn 10 first <&4
    fake add_many 4200 state=paused
    eventually is 4202 field "$MNT/.miosa/status" sandboxes
    { printf %s "$first" && head -n 4097 <&4; } >seen
    is $'created\noverflow\ncreated' jq -rs '.[:3][].event' seen
    is 4096 grep -c '"created"' seen
}

test_events_on_local() {
    mount_local
    listen
    put "$MNT/.miosa/ctl" 'create new'
    put "$MNT/new/ctl" pause
    put "$MNT/new/ctl" 'destroy new'
    eventually is $'created\nstate\ndestroyed' jq -r .event seen
}
