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
    refute ./ci-job no-such-directory true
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
    is $'0\n42' head -n 2 said
    has '1267650600228229401496703205376' cat said
    is '' ls "$BOX/exec"
    is $'new\nresize' ls "$BOX/pty"
}

test_the_screenshot() {
    local url='http://localhost/?a=$(id)&b="c d"'
    recipe screenshot
    mount_local
    refute ./screenshot "$url" shot.png 2>said
    has 'agent-browser.*not found' cat said

    in_guest 'mkdir /tmp/bin && cat >/tmp/bin/agent-browser <<"END" && chmod +x /tmp/bin/*
#!/bin/sh
case $1 in
open) printf %s "$2" >/tmp/page ;;
screenshot) echo "$(cat /tmp/page) $AGENT_BROWSER_IDLE_TIMEOUT_MS" >"$2" ;;
esac
END'
    append "$BOX/env" PATH=/tmp/bin:/usr/bin:/bin
    ./screenshot "$url" shot.png
    is "$url 60000" cat shot.png
    is '' ls "$BOX/workspace/"
    is '' ls "$BOX/exec"
}
