# docs/recipes.md, on `local`. prometheus.sh runs the exporter, and budget.sh many CI jobs at once.

test_the_health_check() {
    recipe health-check
    expect_status 2 ./health-check
    mount_local
    put "$BOX/ctl" pause
    is '' ./health-check
    put "$BOX/ctl" 'destroy demo'
    is '' ./health-check
    unmount

    # `local` cannot be made sick, and is no healthier than its host.
    start_fake
    fake replace demo /proc/meminfo $'MemTotal: 1000 kB\nMemAvailable: 10 kB\n'
    fake add 'name=in trouble' state=error
    fake add name=napping state=paused
    mount_fake
    expect_status 1 ./health-check >said
    has '^demo: .*memory at 99%' cat said
    has '^in trouble: .*error' cat said
    is 2 grep -c '' said
}

test_the_ci_job() {
    recipe ci-job
    mount_local
    mkdir project
    put project/input 'some words'
    is built ./ci-job project 'tr a-z A-Z <input >out/result; echo built >&2 # a comment'
    is 'SOME WORDS' cat project/out/result
    expect_status 3 ./ci-job project 'echo why >out/log; exit 3'
    is why cat project/out/log
    expect_errno ENOENT ./ci-job no-such-directory true
    is demo ls "$MNT"

    set -m
    ./ci-job project 'echo begun; sleep 300' >said &
    eventually has begun cat said
    kill -TERM -- -$!
    expect_status 1 wait $!
    is demo ls "$MNT"
}

test_the_agent_with_file_tools() {
    recipe file-tools
    mount_local
    ./file-tools >said
    is $'state exited\nexit_code 0\nbytes_omitted 0\nnext 3\n\n42' head -n 6 <(unwarned said)
    has '1267650600228229401496703205376' cat said
    has '^waiting secret$' cat said
    has '^last_exit_code 10$' cat said
    has 'exit_code 143$' cat said
    lacks 'opensesame|^Serving' cat said
    is '' ls "$BOX/exec"
    is $'new\nresize' ls "$BOX/pty"
}

test_the_screenshot_and_the_login() {
    local url=$SITE'/a?b=$(id)&c="d e"'
    recipe screenshot
    recipe log-in
    start_site
    mount_local
    expect_failure 'no agent-browser; run `npm install' ./screenshot "$url" shot.png
    absent shot.png

    use_browser new
    ./screenshot "$url" shot.png
    has PNG head -c 4 shot.png
    has '^GET /a\?b=\$\(id\)&c=%22d%20e%22$' cat requests

    ./log-in "$SITE/form" ada 'name=(ada)' welcome.png <<<' $(id) --json'
    has '^password=\( \$\(id\) --json\)$' cat "$BROWSER/text"
    has PNG head -c 4 welcome.png
    refute cmp -s shot.png welcome.png
}

test_the_alert() {
    start_fake
    fake replace demo /proc/meminfo $'MemTotal: 1000 kB\nMemAvailable: 900 kB\n'
    fake replace demo /proc/stat $'cpu 0 0 0 0\n' # or a busy host gives the warning first
    recipe alert
    mount_fake watch_all
    ./alert >said &
    eventually has watch/events sh -c 'ls -l "/proc/$(pgrep -x jq)/fd"'
    eventually is 1 fake listeners
    put "$(guest_file /replaced/proc/meminfo)" $'MemTotal: 1000 kB\nMemAvailable: 10 kB'
    eventually has '^demo is warning: .*memory at 99%' cat said
}

test_pausing_what_is_idle() {
    local name
    start_fake
    fake add name=busy
    fake add 'name=at rest'
    fake machine demo vax # it has no feed, so nothing is known of it
    for name in busy 'at rest'; do
        fake replace "$name" /proc/stat 'cpu 0 0 0 0'
    done
    python3 - "$(fake path busy /replaced/proc/stat)" "$(fake path 'at rest' /replaced/proc/stat)" <<'END' &
import itertools, sys, time
for ticks in itertools.count(1000):
    for path, line in zip(sys.argv[1:], (f"cpu {ticks} 0 0 0\n", f"cpu 0 0 0 {ticks}\n")):
        with open(path, "r+") as file:
            file.write(line)
    time.sleep(0.05)
END
    recipe pause-idle
    mount_fake watch_all
    ./pause-idle 2 >said &
    eventually is 'paused at rest' cat said
    is paused fake show 'at rest' state
    requested 1 route=pause
}

test_the_dev_loop() {
    recipe dev-loop
    mount_fake in_place
    cp "$TESTS/mount/programs/dev_server.py" "$BOX/workspace/"
    put "$BOX/workspace/index.html" first
    local address
    address=$(./dev-loop 'exec python3 dev_server.py serve')
    is first curl -fsS "$address"
    program dev_server watch "${address#*:}" >reloads &
    eventually is first cat reloads

    fake reset_all
    put "$BOX/workspace/index.html" second
    eventually is $'first\nsecond' cat reloads
    is second curl -fsS "$address"
    requested 2 route=socket
}
