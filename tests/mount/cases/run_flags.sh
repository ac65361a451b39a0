# Where and how `run` and `attach` start their work, and the verbs that they use for that.

# backends: channel plain
test_a_directory_and_variables_are_for_one_command() {
    mount_checked
    local odd=$'it\'s "$odd"\n\\ \xff é'
    mkdir -p "$BOX/workspace/src/$odd"
    append "$BOX/env" $'COLOR=green\nSHAPE=round'
    is "/workspace/src/$odd" miosafs run -n -C "src/$odd" demo pwd
    is /tmp miosafs run -n -C /tmp demo pwd
    is "$odd round =" miosafs run -n -e "COLOR=$odd" -e B== -c demo 'printf "%s $SHAPE $B" "$COLOR"'
    is '/extra:/usr/bin:/bin' miosafs run -n -e 'PATH=/extra:$PATH' -C src demo printenv PATH
    is 'green /workspace' miosafs run -n -c demo 'echo $COLOR $PWD'
    expect_status 125 miosafs run -n -C missing demo touch /workspace/ran 2>said
    has /workspace/missing cat said
    is src ls "$BOX/workspace/"
    expect_failure 'NAME=VALUE' miosafs run -e 'a b=secret' demo true
    expect_failure 'longer than' miosafs run -n -e "A=$(printf %05000d 0)" demo true
    is '' ls "$BOX/exec"
}

test_a_path_in_the_workspace_is_where_it_runs() {
    mount_checked
    mkdir -p "$BOX/workspace/src/deep" "$BOX/workspace/src/exec"
    is /workspace/src miosafs run -n "$BOX/workspace/src" pwd
    is /tmp miosafs run -n "$BOX/rootfs/tmp" pwd
    is / miosafs run -n "$BOX/rootfs" pwd
    expect_failure 'not a sandbox' miosafs run "$BOX/pty" pwd
    cd "$BOX/workspace/src"
    touch data resize
    is /workspace/src miosafs run -n . pwd
    is /workspace miosafs run -n .. pwd
    is /workspace/src/deep miosafs run -n -C deep . pwd
    has '^/workspace/src' miosafs attach . <<<'echo; pwd; exit'
    put "$BOX/ctl" pause
    expect_errno EHOSTDOWN ls "$BOX/workspace/src/deep"
    is /workspace/src miosafs run -n . pwd
    put "$BOX/ctl" pause
    is /workspace/src/deep miosafs run -n "$BOX/workspace/src/deep" pwd
}

# backends: channel plain
test_a_command_runs_in_a_terminal() {
    mount_checked
    local long
    long=$(printf 'é%.0s' {1..5000})
    expect_status 3 miosafs run -t -C /tmp -e A=b -c demo 'tty; echo $PWD $A; exit 3' >said
    has '^/dev/' cat said
    has '^/tmp b' cat said
    is "$long"$'\r' miosafs run -t demo echo "$long"
    has '^1' miosafs run -t demo wc -l <<<line
    is $'new\nresize' ls "$BOX/pty"
    put "$BOX/ctl" pause
    expect_status 125 miosafs run -t --no-wake demo true
    never_woken
    put "$BOX/ctl" resume
}

test_a_terminal_with_a_command_keeps_the_sandbox_awake_only_while_it_is_busy() {
    start_fake
    fake set idle_clock=true
    fake change demo timeout_sec=8
    mount_checked
    mkfifo input
    exec 4<>input
    expect_status 255 miosafs run -t -c demo 'sleep 12; echo done; read line' <input >said
    has '^done' cat said
    differs running fake show demo state
}

test_a_detached_command_is_kept() {
    mount_checked
    mkdir "$BOX/workspace/src"
    is '' miosafs run -d job -e A=b -C src --timeout=5000 -c demo "$AWAIT"' await end; echo $A $PWD'
    is running field "$BOX/exec/job/status" state
    is 1 field "$BOX/exec/job/status" kept
    expect_between "$(fake show demo timeout_sec)" 4900 5200
    expect_failure 'File exists' miosafs run -d job demo true
    expect_failure 'no slash' miosafs run -d ../pty/x demo true
    expect_failure 'neither' miosafs run -d other -t demo true
    unmount
    release end
    mount_checked
    is $'0\nb /workspace/src' cat "$BOX/exec/job/"{wait,stdout}
    miosafs run -d quick demo false
    is 1 cat "$BOX/exec/quick/wait"
    rmdir "$BOX/exec/"*
    put "$BOX/ctl" pause
    expect_status 125 miosafs run --no-wake -d asleep demo true
    is '' ls "$BOX/exec"
    put "$BOX/ctl" resume
}

# backends: plain
test_the_plain_path_cannot_detach() {
    mount_fake
    expect_status 255 miosafs run -d job demo touch ran
    noted 'needs the channel'
    is '' ls "$BOX/exec"
}

test_a_timeout_ends_the_command() {
    mount_checked
    expect_status 124 miosafs run -n --timeout=1 demo sleep 600
}

test_attach_takes_a_name_and_makes_a_missing_terminal() {
    mount_checked
    mkdir demo
    has '^42' miosafs attach demo <<<'echo; echo $((6 * 7)); exit'
    miosafs attach demo/pty/work <<<'A=kept' >/dev/null &
    eventually has 'A=kept' cat "$BOX/pty/work/log"
    interrupt $! TERM
    has '^kept' miosafs attach "$BOX/pty/work" <<<'echo; echo $A; exit'
    cd "$BOX"
    expect_status 3 miosafs attach pty/other <<<'exit 3'
    mkdir workspace/new
    has '^/workspace/new' miosafs attach workspace/new <<<'echo; pwd; exit'
    expect_failure 'is not a terminal' miosafs attach demo/pty/resize
    expect_failure 'begin with a digit' miosafs attach demo/pty/7
    expect_failure 'no sandbox "none"' miosafs attach none/pty/work
    expect_failure 'no sandbox "none"' miosafs attach none
}

test_attach_leaves_by_another_key_or_by_none() {
    mount_checked
    local flag
    for flag in a Enter Ctrl+Up ''; do
        expect_status 2 miosafs attach "--escape=$flag" demo
    done
    mkfifo input
    exec 4<>input
    script -qec 'miosafs attach --escape=Ctrl+B demo/pty/one' /dev/null <input >said &
    eventually has '[$#] ' cat said
    printf 'cat -v\n\035\n' >&4
    eventually has '^\^]' cat "$BOX/pty/one/screen"
    printf '\002' >&4
    wait $!
    script -qec 'miosafs attach --escape=none demo/pty/one' /dev/null <input >again &
    eventually has 'cat -v' cat again
    printf 'x\002\035\n\004exit 3\n' >&4
    expect_status 3 wait $!
    has 'x\^B\^]' cat again
}

test_the_variable_chooses_among_mounts() {
    mount_fake
    MNT=$CASE/second STATE=$CASE/state2 mount_fake
    append "$CASE/second/demo/env" WHICH=second
    cd "$MNT"
    export MIOSAFS_MOUNT=$CASE/second
    is second miosafs run -n demo printenv WHICH
    cd "$WORK"
    has '^second' miosafs attach demo <<<'echo; echo $WHICH; exit'
    put "$CASE/second/.miosa/ctl" 'create other'
    has '^other' miosafs top --once
    MIOSAFS_MOUNT=$WORK expect_failure 'set MIOSAFS_MOUNT' miosafs run demo true
}

test_a_script_prepares_a_terminal_with_verbs() {
    mount_checked
    local terminal
    terminal=$BOX/pty/$(dirname "$(readlink "$BOX/pty/new")")
    printf '%s\n' 'cd "/tmp"' "env A='x  # y'" 'run echo "$PWD $A" $(stty size) # z' \
        "run \$'trap \"exit 7\" USR1; echo rea'" "run \$'dy\\n'" 'run while sleep 0.1; do :; done' \
        >"$terminal/ctl"
    put "$terminal/resize" '100 40'
    is idle field "$terminal/status" state
    channel_is closed
    expect_refused EINVAL put "$terminal/ctl" 'env 1=2'
    expect_refused EINVAL put "$terminal/ctl" "cd \$'\\x41'"
    exec 3<>"$terminal/data"
    await_line '^/tmp x  # y 40 100$'
    await_line '^ready$'
    expect_refused EBUSY put "$terminal/ctl" 'cd /'
    put "$terminal/ctl" 'kill USR1'
    is 7 cat "$terminal/wait"
}

test_a_commands_verbs_hold_for_its_later_runs() {
    mount_checked
    mkdir "$BOX/exec/job"
    printf 'cd /tmp\nenv A=1\nenv A=2\n' >"$BOX/exec/job/ctl"
    for _ in 1 2; do
        start_command job 'echo $PWD $A'
        is '/tmp 2' cat "$JOB/stdout"
    done
}

test_the_recipe_runs_one_command_on_every_running_sandbox() {
    start_fake
    fake add "name=it's two"
    fake add name=asleep state=paused
    mount_checked
    recipe everywhere
    ./everywhere 'echo "a b"; echo c >&2' >said
    is $'demo: a b\ndemo: c\nit\'s two: a b\nit\'s two: c' sort said
    expect_status 123 ./everywhere 'exit 255'
    requested 0 route=resume
}

test_the_manuals_prepared_terminal() {
    mount_checked
    mkdir "$BOX/workspace/src"
    printf 'test:\n\t@echo CI is $$CI\n' >"$BOX/workspace/src/Makefile"
    sed -n '/^## Preparing/,/^Before/{/^[#`B]/d; s/\\\\/\\/g; p}' \
        "$TESTS/../docs/miosafs.7.scd" >script
    is $'CI is 1\r\n0' env -C "$BOX" bash "$WORK/script"
}
