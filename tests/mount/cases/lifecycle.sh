# The verbs of .miosa/ctl and SANDBOX/ctl.

CTL=$MNT/.miosa/ctl

state_of() {
    field "$MNT/$1/status" state
}

# made COUNT NAME: the service has that many sandboxes of that name.
made() {
    fake sandboxes | is "$1" awk -v name="$2" '$0 == name { count++ } END { print count + 0 }'
}

noted_at_top() {
    has "$1" cat "$MNT/.miosa/errors"
}

# start_writer FILE LINE: its pid is in $!.
start_writer() {
    env --default-signal bash -c 'echo "$2" >"$1"' writer "$@" &
}

# Nothing waits here: each result must be there when its write returns.
goes_through_every_verb() {
    local box=$MNT/one state id
    put "$CTL" 'create one size=medium timeout=600'
    is $'demo\none' ls "$MNT"
    is medium field "$box/status" size
    is 600 field "$box/status" timeout_sec
    is 1 field "$box/status" ready
    BOX=$box in_guest 'echo kept >file'
    append "$box/env" WORD=inherited
    expect_refused EEXIST put "$CTL" 'create one'
    expect_refused EEXIST put "$box/ctl" 'fork demo'

    for state in resume:running pause:paused pause:paused resume:running stop:stopped \
        stop:stopped resume:running pause:paused stop:stopped; do
        put "$box/ctl" "${state%:*}"
        is "${state#*:}" state_of one
    done
    is asleep field "$box/metrics" health
    expect_refused EHOSTDOWN put "$box/ctl" pause
    expect_refused EHOSTDOWN put "$box/ctl" 'fork two'
    put "$box/ctl" $'resume\nextend 900\nfork two'
    is 900 field "$box/status" timeout_sec
    append "$box/env" WORD=changed
    BOX=$MNT/two is 'kept inherited' in_guest 'echo $(cat file) $WORD'

    # The kernel still remembers the old one's names.
    id=$(field "$box/status" id)
    cat "$box/metrics" >/dev/null
    ls "$box/"{exec,pty,workspace/} >/dev/null
    put "$box/ctl" 'destroy one'
    is $'demo\ntwo' ls "$MNT"
    is destroyed state_of one
    put "$CTL" 'create one'
    BOX=$box is '' in_guest 'ls; printf %s "$WORD"'
    is '' ls "$box/workspace/"
    differs "$id" field "$box/status" id
    put "$box/ctl" "destroy $(field "$box/status" id)"
    is $'demo\ntwo' ls "$MNT"
}

test_every_verb() {
    mount_fake
    goes_through_every_verb
    put "$CTL" 'create brief persistent=0 template=other'
    is false fake show brief persistent
    is other fake show brief template_id
}

test_every_verb_on_a_slow_service() {
    start_fake
    fake set start_delay=0.3 halt_delay=0.3 destroyed=listed envelope=bare
    mount_fake
    goes_through_every_verb
}

test_every_verb_on_local_and_a_remount() {
    mount_local
    goes_through_every_verb
    expect_refused EINVAL put "$CTL" 'create big size=huge'
    put "$BOX/ctl" pause
    unmount
    mount_local
    is $'demo\ntwo' ls "$MNT"
    is paused state_of demo
    BOX=$MNT/two is 'kept inherited' in_guest 'echo $(cat file) $WORD'
    is woken in_guest 'echo woken'
}

# Each round first touches the new sandbox in another way, through names that the kernel has cached.
test_a_name_can_be_used_again_at_once() {
    local touch id
    mount_fake
    for touch in 'mkdir $BOX/exec/job' 'mkdir $BOX/pty/shell' 'mkdir -p $BOX/exec/job' \
        'echo A=1 >>$BOX/env' 'echo A=1 >$BOX/new && mv $BOX/new $BOX/env' 'cat $BOX/metrics' \
        'exec 3<>$BOX/pty/new' 'mkdir $BOX/workspace/made' 'ls $BOX/exec' 'echo stop >$BOX/ctl'; do
        id=$(field "$BOX/status" id)
        ls "$BOX"/{exec,pty,metrics} >/dev/null
        put "$BOX/ctl" 'destroy demo'
        is "$id" field "$BOX/status" id
        put "$CTL" 'create demo'
        sh -c "$touch"
    done
    is stopped fake show demo state
}

test_a_slip_makes_and_destroys_nothing() {
    local line other
    start_fake
    other=$(fake add name=other)
    mount_fake
    for line in create 'create # x' 'creat x' 'Create x' 'create x y' 'create size=small' \
        'create x sise=small' 'create x size=' 'create x size=xs size=xl' 'create x timeout=1h' \
        'create x timeout=0' 'create x persistent=no' 'create "x"' 'create “x”' 'create x\n' \
        'create x;' 'create $NAME' 'create {name}' 'create <NAME>' 'create *' 'create a/b' \
        'create .x' 'create -x' $'create x\u00a0' $'create x\u200b' $'create x\e[0m' \
        "create $(printf %0201d 0)" 'destroy demo' pause; do
        expect_errno EINVAL put "$CTL" "$line"
    done
    for line in destroy 'destroy other' "destroy $other" 'destroy dem' 'destroy Demo' 'destroy *' \
        'destroy demo other' 'destroy demo #2' 'destroy .' remove delete kill 'create x' fork \
        'fork a b' 'fork x;' 'pause now' extend 'extend 1h' 'extend 0' 'extend 86401'; do
        expect_errno EINVAL put "$BOX/ctl" "$line"
    done
    noted 'destroy takes no comment'
    printf 'create x\ncraete y\n' >lines
    expect_errno EINVAL cp lines "$CTL"
    printf 'create x\n' | iconv -t UTF-16 >lines
    expect_errno EINVAL cp lines "$CTL"
    has UTF-16 tail -n 1 "$MNT/.miosa/errors"
    seq -f 'create box-%g' 1000 >lines
    expect_errno EINVAL cp lines "$CTL"

    expect_errno EPERM rm -rf "$BOX"
    expect_errno EPERM mkdir "$MNT/x"
    expect_errno EPERM mv "$BOX" "$MNT/x"
    cat "$CTL" >lines
    cp lines "$CTL"
    cat "$BOX/ctl" >lines
    cp lines "$BOX/ctl"
    : >"$BOX/ctl"
    requested 0 method=POST,DELETE
}

test_text_as_people_save_it() {
    mount_fake
    printf '\xef\xbb\xbf# mine\r\n\r\n  create\tone   size=xs # small\r\ncreate größe_2.b' >lines
    cp lines "$CTL"
    is $'demo\ngröße_2.b\none' ls "$MNT"
    is xs fake show one size
    printf pause >>"$MNT/one/ctl"
    is paused state_of one
    printf 'destroy one \r\n' | tee "$MNT/one/ctl"
    made 0 one
    fake add 'name=build #7'
    eventually put "$MNT/build #7/ctl" 'destroy build #7'
    made 0 'build #7'
}

test_by_temporary_and_rename() {
    local id
    mount_fake
    put "$CTL.tmp" 'craete one'
    expect_errno EINVAL busybox mv "$CTL.tmp" "$CTL" # GNU's words EINVAL in its own way
    noted_at_top 'craete. is no verb'
    rm "$CTL.tmp"
    fake fault stall route=create
    put_by_rename "$CTL" 'create one'
    eventually arrived route=create
    fake clear
    eventually is running state_of one
    expect_errno EEXIST put_by_rename "$CTL" 'create one'
    noted_at_top 'ctl: a sandbox named one exists'
    rm "$CTL.tmp"
    sed -i '$a extend 77' "$BOX/ctl"
    eventually is 77 field "$BOX/status" timeout_sec

    # These return before they are done, and must still happen in order.
    fake fault stall route=pause,destroy seconds=0.5
    put_by_rename "$BOX/ctl" pause
    put "$BOX/ctl" resume
    requested 1 route=resume answer=200
    is running fake show demo state
    id=$(fake show one id)
    put_by_rename "$MNT/one/ctl" 'destroy one'
    put "$CTL" 'create one'
    is destroyed fake show "$id" state
    made 1 one

    # Unmounting does not drop what ends a bill.
    fake fault 429 route=stop count=1
    put_by_rename "$BOX/ctl" stop
    unmount
    is stopped fake show demo state
}

test_a_spoilt_reply_makes_one_sandbox() {
    local fault
    mount_fake
    append "$BOX/env" WORD=inherited
    for fault in lost_reply truncated wrong_type reset status; do
        fake fault "$fault" route=create count=2
        put "$CTL" "create $fault"
        made 1 "$fault"
        is running state_of "$fault"
        is 1 jq -s 'map(.headers["Idempotency-Key"]) | unique | length' \
            <(fake log route=create "body=\"name\":\"$fault\"")
    done
    fake fault lost_reply route=create,fork,pause,resume,destroy
    put "$CTL" 'create unheard'
    made 1 unheard
    put "$BOX/ctl" 'fork copy'
    made 1 copy
    is 1 jq -s 'map(.headers["Idempotency-Key"]) | unique | length' <(fake log route=fork)
    has WORD=inherited cat "$MNT/copy/env"
    put "$BOX/ctl" $'pause\nresume'
    requested 2 route=pause,resume
    fake clear
    fake fault lost_reply route=destroy count=1
    put "$MNT/copy/ctl" 'destroy copy'
    lacks copy ls "$MNT"
}

# create_unheard NAME: it is made, but the mount learns nothing of it.
create_unheard() {
    fake fault stall_reply route=create
    expect_errno ETIMEDOUT put "$CTL" "create $1"
    noted_at_top "create $1: .*may have been made"
    fake clear
    made 1 "$1"
}

test_repeating_a_create_of_unknown_outcome() {
    mount_fake lifecycle_timeout=3
    create_unheard one
    put "$CTL" 'create one'
    made 1 one
    expect_errno EEXIST put "$CTL" 'create one'

    create_unheard two
    fake change two state=destroyed
    put "$CTL" 'create two'
    made 1 two
    is "$(fake show two id)" field "$MNT/two/status" id
}

test_changes_made_elsewhere_a_moment_ago_do_not_mislead() {
    mount_fake
    fake add name=theirs
    expect_errno EEXIST put "$CTL" 'create theirs'
    fake change theirs state=destroyed
    put "$CTL" 'create theirs'
    made 1 theirs
    fake change demo state=paused
    put "$BOX/ctl" pause
    fake change demo state=running
    put "$BOX/ctl" pause
    is paused fake show demo state
    fake change demo state=running
    put "$BOX/ctl" 'fork copy'
    fake change copy state=destroyed
    expect_errno ENOENT put "$MNT/copy/ctl" pause
    put "$MNT/copy/ctl" 'destroy copy'
}

test_each_failure_has_its_errno() {
    mount_fake lifecycle_timeout=4
    fake set sandbox_limit=1
    expect_errno EDQUOT put "$CTL" 'create one'
    requested 1 route=create
    fake set sandbox_limit=9 start_delay=300
    expect_errno ETIMEDOUT put "$CTL" 'create slow'
    noted_at_top 'create slow: .*still starting.*is billed'
    start_writer "$CTL" 'create broken'
    eventually made 1 broken
    fake change broken state=error
    expect_status 1 wait $!
    noted_at_top 'create broken: .*state error'
    put "$MNT/broken/ctl" 'destroy broken'

    fake fault status route=destroy status=403 code=FORBIDDEN
    expect_refused EACCES put "$BOX/ctl" 'destroy demo'
    has demo ls "$MNT"
    put "$BOX/ctl" pause
    fake fault status route=resume status=409 code=SANDBOX_NOT_RESTORABLE
    expect_refused EHOSTDOWN put "$BOX/ctl" resume
    requested 1 route=resume
}

# undo_pause COUNT: wakes demo, once the mount has seen its COUNTth pause under way.
undo_pause() {
    eventually requested "$1" route=pause answer=200
    eventually is pausing state_of demo
    fake change demo state=running
}

test_a_pause_that_is_undone_is_repeated_once() {
    mount_fake
    fake set halt_delay=300
    start_writer "$BOX/ctl" pause
    undo_pause 1
    undo_pause 2
    expect_status 1 wait $!
    noted 'running again'
    is usable in_guest 'echo usable'
}

test_writers_do_not_queue() {
    local writers=() number writer
    mount_fake
    fake fault stall route=create body=slow
    fake fault stall route=pause
    for number in {1..12}; do
        start_writer "$CTL" "create slow$number"
        writers+=($!)
    done
    start_writer "$BOX/ctl" pause
    eventually requested 13 route=create,pause
    put "$CTL" 'create quick'
    expect_errno EEXIST put "$CTL" 'create slow1'
    put "$BOX/ctl" $'extend 60\nexec job\nresume'
    has '^# pause' cat "$BOX/ctl"
    interrupt $! KILL

    # An interrupted writer's create is seen through, once.
    interrupt "${writers[0]}"
    fake clear
    for writer in "${writers[@]:1}"; do
        wait "$writer"
    done
    eventually is running state_of slow1
    requested 13 route=create
    put "$BOX/ctl" 'destroy demo'
}

test_a_background_job_that_ends_breaks_no_write() {
    local shell
    mount_fake
    mkfifo gate
    for shell in bash dash 'busybox sh'; do
        fake fault stall route=create
        $shell -c 'cat gate & echo $! >child; echo "create $0" >"$1"' "${shell% *}" "$CTL" &
        eventually arrived route=create "body=${shell% *}"
        : >gate
        eventually has '^Z' ps -o stat= -p "$(<child)"
        fake clear
        wait $!
        requested 1 route=create "body=${shell% *}"
    done
    is '' cat "$MNT/.miosa/errors"
}

test_destroy_ends_terminals_and_commands() {
    mount_fake
    named_terminal shell
    start_command job 'echo begun; sleep 300'
    eventually has begun cat "$JOB/log"
    in_background cat "$JOB/wait" >status
    eventually has '/wait$' find "/proc/$!/fd" -printf '%l\n' # a lookup blocks too
    put "$BOX/ctl" 'destroy demo'
    wait $!
    has '^(unknown|137)$' cat status
    eventually is 0 field "$MNT/.miosa/status" pending_cleanups
    is 0 field "$MNT/.miosa/status" terminals
    is 0 field "$MNT/.miosa/status" commands
    is failed field "$BOX/metrics" health
    expect_errno ENOENT put "$BOX/ctl" resume
}
