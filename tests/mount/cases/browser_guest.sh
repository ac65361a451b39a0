# browser/, in guests that lack agent-browser or answer badly. A script stands in for it.
# backends of all: channel plain

# stand_in SCRIPT: runs in place of a batch, in a guest whose browser is open.
stand_in() {
    cat >"$(guest_file /tmp/agent-browser)" <<END
#!/bin/sh
case \$* in
*list) echo '{"data":{"sessions":["default"]}}' ;;
*session) echo '{"data":{"session":"default"}}' ;;
*status) echo '{"data":{"hasDialog":false}}' ;;
*batch*) $1 ;;
esac
END
    chmod +x "$(guest_file /tmp/agent-browser)"
    put "$BOX/env" 'PATH=/tmp:$PATH'
}

test_without_agent_browser_and_without_effects() {
    mount_fake
    is 'console ctl eval page screenshot.png status text url' sh -c "ls '$BROWSER' | xargs"
    has '^# fill REF TEXT: ' cat "$BROWSER/ctl"
    ls -lR "$BOX/" "$BROWSER/" >/dev/null
    expect_errno EAGAIN grep -r absent "$BROWSER/"
    expect_refused EINVAL put "$BROWSER/url" --help
    local line
    for line in 'click' 'click --help' 'press Bogus' 'tab close' 'scroll left' 'type e1' 'back 2' \
        'wait' $'close\nback' $'back\nbogus' $'\xff'; do
        expect_refused EINVAL verbs "$line"
    done
    expect_errno EINVAL program agent write "$BROWSER/url" $'a\nb'
    expect_errno EFBIG dd if=/dev/zero of="$BROWSER/eval" bs=64k count=17
    expect_refused EFBIG cat "$BROWSER/eval"
    verbs '# only a comment' ''
    requested 0 route=exec,stream,terminal

    has '^state missing$' cat "$BROWSER/status"
    expect_refused ENOTSUP cat "$BROWSER/page"
    expect_refused ENOTSUP put "$BROWSER/url" example.org
    noted 'browser/url: .*npm install -g agent-browser'
    is '' ls "$BOX/exec"
}

test_a_bad_reply_is_an_error() {
    local reply
    mount_fake
    for reply in : 'echo "[]"' 'echo "[{"' 'echo no >&2; exit 1' 'echo "{\"error\":\"no\"}"' \
        'printf [; yes {}, | head -n 600000 | tr -d "\n"; echo 1]'; do
        stand_in "cat >/dev/null; $reply"
        expect_refused EIO cat "$BROWSER/page"
        expect_refused EIO verbs 'fill input hunter2'
    done
    stand_in 'yes'
    expect_refused EFBIG cat "$BROWSER/text"
    eventually guest_lacks '^yes'
    stand_in 'echo "[{\"success\":true},{\"success\":true}]"'
    expect_refused EIO cat "$BROWSER/screenshot.png"
    stand_in 'echo "[{\"success\":true},{\"error\":\"bad value hunter2.\"}]"'
    expect_refused EIO verbs 'fill input hunter2'
    noted '`fill`: bad value \*\*\*\.'
}

test_calls_take_turns_and_can_be_left() {
    mount_fake
    stand_in "$AWAIT"' cat >>/tmp/rows; echo >>/tmp/rows; await go; echo "[{\"success\":true}]"'
    cat "$BOX/watch/events" >events &
    in_background sh -c 'echo back >"$BROWSER/ctl"'
    eventually has back cat "$(guest_file /tmp/rows)"
    interrupt $!
    in_background sh -c 'echo forward >"$BROWSER/ctl"'
    interrupt $!
    for _ in {1..63}; do
        put_by_rename "$BROWSER/ctl" reload
    done
    expect_refused EBUSY verbs reload
    has '^state open$' cat "$BROWSER/status"
    is '[["back"]]' cat "$(guest_file /tmp/rows)"
    mkfifo rest
    python3 -c 'import contextlib, sys
script = open(sys.argv[1], "wb", 0)
with contextlib.suppress(OSError):
    script.write(b"if (false) ")
script.write(open("rest", "rb").read())' "$BROWSER/eval" 2>said &
    local writer=$!
    exec 5>rest
    release go
    WAIT_MAX=120 eventually is 63 grep -c reload "$(guest_file /tmp/rows)"
    echo 'theRest()' >&5
    exec 5>&-
    expect_status 1 wait "$writer"
    has busy cat said
    refute grep forward "$(guest_file /tmp/rows)"
    lacks command_ended cat events
}

test_a_program_that_repeats_a_write_runs_no_verb_twice() {
    local rows
    mount_fake
    rows=$(guest_file /tmp/rows)
    stand_in "$AWAIT"' cat >>/tmp/rows; await go; echo "[{\"error\":\"no\"}]"'
    python3 -c 'import signal, sys
signal.signal(signal.SIGUSR1, lambda *_: None)
open(sys.argv[1], "wb", 0).write(b"back")' "$BROWSER/ctl" 2>said &
    eventually has back cat "$rows"
    kill -USR1 $!
    expect_status 1 wait $!
    noted 'interrupted; it may have taken effect'
    release go
    expect_errno EIO python3 -c 'import pathlib, sys; pathlib.Path(sys.argv[1]).write_text("reload")' \
        "$BROWSER/ctl"

    # A shell closes a copy of the descriptor after each command.
    exec 3>"$BROWSER/ctl"
    expect_errno EIO bash -c 'printf "forward\nback\n" >&3'
    expect_errno EIO type_line close
    is '[["back"]][["reload"]][["forward"]][["close"]]' cat "$rows"
}

test_the_end_of_a_sandbox_or_of_the_mount_ends_its_calls() {
    mount_fake
    stand_in 'exec sleep 600'
    put_by_rename "$BROWSER/ctl" back
    put_by_rename "$BROWSER/ctl" forward
    eventually guest_runs '^sleep 600'
    unmount
    eventually guest_lacks '^sleep 600'

    mount_fake
    expect_errno ENOENT cat "$BROWSER/page" &
    eventually guest_runs '^sleep 600'
    put "$BOX/ctl" 'destroy demo'
    wait $!
}
