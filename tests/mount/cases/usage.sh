# usage, .miosa/usage, .miosa/sandboxes and processes.

test_usage_has_the_services_figures_and_costs_nothing() {
    start_fake
    fake change demo state=paused estimated_cost_cents=12.5 network_egress_bytes=5000000000000
    mount_fake
    is $'runtime_sec 60\ncost_cents 12.5\nnetwork_out_bytes 5000000000000' cat "$BOX/usage"
    never_woken
    put "$BOX/ctl" resume
    is 8.93 field "$BOX/usage" rate_cents_per_hour
    is 0 fake show demo activity
}

test_the_accounts_usage() {
    start_fake
    fake add name=big billing_rate_cents_per_hour=40 estimated_cost_cents=100
    fake add name=napping state=paused paused_rate_cents_per_hour=1 estimated_cost_cents=23
    fake set credit=-7
    mount_fake
    is $'running 2\nrate_cents_per_hour 48.93\ncost_cents 123\ncredit_cents -7' cat "$MNT/.miosa/usage"
    requested 0 route=usage sandbox=napping
    # A scrape waits only 1 s for costs.
    eventually has '^miosa_sandbox_cost_cents.*"napping"' cat "$MNT/.miosa/metrics.prom"
    cp "$MNT/.miosa/metrics.prom" scraped
    promtool check metrics <scraped
    has '^miosa_rate_cents_per_hour 48.93$' cat scraped
    has '^miosa_credit_cents -7$' cat scraped
    has '^miosa_sandbox_cost_cents\{sandbox="big",.*\} 100$' cat scraped
    has '^miosa_sandbox_rate_cents_per_hour\{sandbox="napping",.*\} 1$' cat scraped
    requested 3 route=usage

    put "$MNT/big/ctl" pause
    is 8.93 field "$MNT/.miosa/usage" rate_cents_per_hour
    fake add name=secretive billing_rate_cents_per_hour=null
    eventually is 2 field "$MNT/.miosa/usage" running
    lacks rate_ cat "$MNT/.miosa/usage"
    has 'usage: note: the rate is left out, as 1 of 2' cat "$MNT/.miosa/errors"
}

test_the_months_cost_comes_in_either_shape_and_is_never_made_up() {
    start_fake
    fake change demo estimated_cost_cents=123
    fake add name=other estimated_cost_cents=7
    fake set spending=data
    mount_fake
    is 130 field "$MNT/.miosa/usage" cost_cents
    local shape
    for shape in empty capped; do
        unmount
        fake set spending=$shape
        mount_fake
        is 5000 field "$MNT/.miosa/usage" credit_cents
        lacks ^cost_cents cat "$MNT/.miosa/usage"
    done
    requested 3 route=spending answer=200
}

test_the_accounts_rate_waits_for_a_question_under_way() {
    mount_fake
    fake fault stall route=usage seconds=1
    cat "$BOX/usage" &
    eventually arrived route=usage
    has . field "$MNT/.miosa/usage" rate_cents_per_hour
    wait $!
}

test_costs_come_from_half_of_the_rate_budget() {
    start_fake
    fake add_many 60
    fake rate 40 3600
    mount_fake
    lacks '^miosa_rate' cat "$MNT/.miosa/metrics.prom"
    lacks rate_ cat "$MNT/.miosa/usage"
    expect_between "$(fake count route=usage)" 8 18
    is 0 fake rate_refusals
}

test_a_service_without_these_calls_gives_no_figures() {
    mount_fake
    fake set usage=false top=false
    is '' cat "$BOX/usage"
    is 'running 1' cat "$MNT/.miosa/usage"
    lacks cents cat "$MNT/.miosa/metrics.prom"
    is $'pid\tcpu_pct\tmem_bytes\tcommand' cat "$BOX/processes"
    noted 'processes: note: the service gives no list'
}

test_local_has_no_costs() {
    mount_local
    is '' cat "$BOX/usage"
    is 'running 1' cat "$MNT/.miosa/usage"
    put "$BOX/ctl" pause
    is 'running 0' cat "$MNT/.miosa/usage"
    lacks cents cat "$MNT/.miosa/metrics.prom"
}

test_the_table_of_sandboxes_takes_no_sample() {
    start_fake
    fake add id=b0 name=$'tab\there' state=paused size=xl timeout_remaining_ms=null
    fake add id=c0 name=broken state=error timeout_remaining_ms=7000
    mount_fake
    is $'name\tid\tstate\tsize\ttimeout_remaining_sec\thealth\tcpu_pct\tmem_pct\tdisk_pct
b0\tb0\tpaused\txl\t-\tasleep\t-\t-\t-
broken\tc0\terror\tsmall\t7\tfailed\t-\t-\t-' grep -v ^demo "$MNT/.miosa/sandboxes"
    has $'^demo\t[-0-9a-f]+\trunning\tsmall\t3[56]..\t-\t-\t-\t-$' cat "$MNT/.miosa/sandboxes"
    is 0 fake show demo activity
    is "$(field "$BOX/metrics" mem_pct)" awk '$1 == "demo" { print $8 }' "$MNT/.miosa/sandboxes"
    put "$BOX/ctl" pause
    has $'^demo\t.*\tasleep\t-\t-\t-$' cat "$MNT/.miosa/sandboxes"
}

test_processes_come_from_the_service_while_the_channel_is_closed() {
    mount_fake
    fake change demo 'top=[{"pid": 1, "cpu_percent": 0.5, "command": "init"}, {"user": "none"},
        {"pid": 7, "cpu_percent": 91.25, "rss_kb": 2, "command": "a\tb\n\u001b[2J"}]'
    is $'pid\tcpu_pct\tmem_bytes\tcommand\n7\t91.2\t2048\ta b  [2J\n1\t0.5\t-\tinit' cat "$BOX/processes"
    put "$BOX/ctl" pause
    is 1 grep -c '' "$BOX/processes"
    requested 0 route=terminal,exec
    never_woken
}

busiest_is_the_loop() {
    start_command loop $'sh -c \'while :; do :; done\' \'the\tloop\''
    eventually has $'^[0-9]+\t[1-9][0-9.]+\t[1-9][0-9]+\tsh -c while :; do :; done the loop$' \
        sed -n 2p "$BOX/processes"
    lacks 'guest processes' cat "$BOX/processes"
    rmdir "$JOB"
}

test_processes_come_from_an_open_channel() {
    mount_checked
    in_guest true
    busiest_is_the_loop
    requested 0 route=top
}

# backends: channel plain
test_processes_on_local() {
    mount_local
    is 1 grep -c '' "$BOX/processes"
    busiest_is_the_loop
}
