# .miosa/metrics.prom and probe_all.

PROM=$MNT/.miosa/metrics.prom

# series FAMILY SANDBOX: its value in the last scrape.
series() {
    awk -v start="miosa_sandbox_$1{sandbox=\"$2\"," 'index($0, start) == 1 { print $NF }' scraped
}

scrape() {
    cat "$PROM" >scraped
}

# probed COUNT: the sandboxes probed after the first COUNT probes.
probed() {
    fake log route=exec | jq -r .name | tail -n +$(($1 + 1)) | sort
}

# Between two scrapes a health may lapse, or a cost arrive.
exporter_serves_every_series() {
    scrape
    curl -sfo served http://127.0.0.1:9100/metrics
    is "$(grep -c '^miosa_' scraped)" grep -c '^miosa_' served
}

test_promtool_and_node_exporter_take_it_with_odd_names() {
    local name
    start_fake
    for name in 'a "quoted" one' 'back\slash\n' '} 1 # {' 'größe 🙂' $'two\nlines' twin twin null; do
        fake add "name=$name"
    done
    fake add name=odd 'state=new \"state"' cpu_count=null timeout_remaining_ms=null
    fake replace demo /proc/meminfo $'MemTotal: 1000 kB\nMemAvailable: 50 kB\n'
    mount_fake
    cat "$BOX/metrics" >/dev/null
    scrape
    is '' promtool check metrics <scraped
    is 10 grep -c '^miosa_sandbox_info' scraped
    is 0.95 series memory_ratio demo
    is 1 series warning demo
    is 4294967296 series memory_size_bytes demo
    expect_between "$(series time_left_seconds demo)" 3500 3600
    expect_between "$(series sample_age_seconds demo)" 0 60
    has '^[1-9]' series cpus demo
    is '' series cpus odd
    is '' series cpu_ratio odd

    recipe exporter
    ./exporter 2>/dev/null &
    eventually curl -sfo served http://127.0.0.1:9100/metrics
    has '^node_textfile_scrape_error 0$' cat served
    eventually exporter_serves_every_series
    grep -F 'sandbox="a \"quoted\" one"' served
    grep -F 'sandbox="back\\slash\\n"' served
    requested 1 route=exec
    is 1 fake show demo activity
}

test_an_outage_shows_the_last_known() {
    mount_fake
    has '^miosa_service_up 1$' cat "$PROM"
    fake down refuse
    eventually has '^miosa_service_up 0$' cat "$PROM"
    has '^miosa_sandbox_state.*"demo".*state="running"} 1$' cat "$PROM"
    fake up
    eventually put "$BOX/ctl" 'destroy demo'
    eventually is 'miosa_service_up 1' grep -E '^miosa_(service|sandbox)' "$PROM"
}

test_probe_all_on_local() {
    mount_local probe_all
    put "$MNT/.miosa/ctl" 'create napping'
    put "$MNT/napping/ctl" pause
    scrape
    is '' promtool check metrics <scraped
    expect_between "$(series cpu_ratio demo)" 0 1
    is '' series cpu_ratio napping
    is paused field "$MNT/napping/status" state
}

test_stalled_sandboxes_keep_no_other_from_its_probe() {
    local began
    start_fake
    fake add_many 17
    fake add name=well
    fake add name=napping state=paused
    fake fault stall route=exec sandbox=demo
    for number in {1..17}; do
        fake fault stall route=exec "sandbox=box$number"
    done
    mount_fake probe_all
    began=${EPOCHREALTIME/./}
    scrape
    ((${EPOCHREALTIME/./} - began < 7000000)) || fail 'the scrape took over 7 s'
    is '' series unresponsive demo # the scrape ended before the probe's 5 s did
    is 0 series unresponsive well
    is '' series cpu_ratio demo
    cat "$BOX/metrics" >/dev/null
    scrape
    is 1 series unresponsive demo
    is 0 fake show napping wakes
    requested 0 route=exec sandbox=napping
}

test_probe_all_goes_oldest_first_within_the_budget() {
    local name
    start_fake
    fake add_many 7
    fake rate 60 600
    mount_fake probe_all metrics_ttl=0
    for name in box5 box2 box7 demo box1 box6 box3; do
        cat "$MNT/$name/metrics" >/dev/null
    done
    # Leave room for a listing and a few probes, but not for all.
    until (($(field "$MNT/.miosa/status" rate_remaining) <= 34)); do
        cat "$MNT/box3/metrics" >/dev/null
    done
    before=$(fake count route=exec)
    scrape
    count=$(probed "$before" | wc -l)
    expect_between "$count" 1 4 probes
    is "$(printf '%s\n' box4 box5 box2 box7 | sed -n "1,${count}p" | sort)" probed "$before"

    scrape
    has '^miosa_service_up 1$' cat scraped
    requested $((before + count)) route=exec
    is 0 fake rate_refusals
}
