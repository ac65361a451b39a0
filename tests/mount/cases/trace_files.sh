# -o trace=PATH follows a file from the kernel to the guest and back.
# backends of all: channel plain

# tells PATTERN...: the trace has such lines, in that order. They are matched from the event on.
tells() {
    local pattern number=0 found
    sed 's/^[^ ]* //; s/ sandbox=[^ ]*//' "$WORK/trace" >"$WORK/story"
    for pattern; do
        found=$(tail -n "+$((number + 1))" "$WORK/story" | grep -nE "^$pattern( |\$)") ||
            fail "$(cat -n "$WORK/story")"$'\n'"after line $number, no line is: $pattern"
        number=$((number + ${found%%:*}))
    done
}

# value_of KEY PATTERN: in the first line that matches.
value_of() {
    grep -Em 1 "$2" "$WORK/trace" | grep -oP " $1=\K[^ ]+"
}

# mount_traced [OPTION...]
mount_traced() {
    use_unhurried_mount
    mount_workspace fake "trace=$WORK/trace" "$@"
    echo hush-old >"$GUEST/hush-name"
    eventually is hush-name ls "$WS/"
}

# Every request has its reply, every call its answer, and nothing of the user's shows.
end_trace() {
    unmount
    is "$(grep -oP ' fuse \Kid=\d+' trace | sort)" sort <(grep -oP ' reply \Kid=\d+' trace)
    is "$(grep -oP ' \Kio=\d+(?= state=started)' trace | sort -u)" \
        sort <(grep -oP ' file .* \Kio=\d+' trace)
    lacks hush cat trace
}

save_as_an_editor() {
    python3 -c 'import os, sys
file = os.open(sys.argv[1] + ".hush-draft", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
os.write(file, b"hush-content\n")
os.fsync(file)
os.close(file)
os.rename(sys.argv[1] + ".hush-draft", sys.argv[1])' "$WS/hush-name"
}

test_tells_of_a_save_in_place() {
    mount_traced
    echo hush-content >"$WS/hush-name"
    is hush-content cat "$GUEST/hush-name"
    end_trace
    node=$(value_of node ' op=write .* size=13$')
    handle=$(value_of handle ' op=write .* size=13$')
    open=$(value_of id " fuse .* op=open .* node=$node ")
    batch=$(value_of io ' batch ')
    tells "reply id=[0-9]+ op=lookup error=- ms=[0-9]+ node=$node" \
        "fuse id=$open op=open node=$node" \
        "handle node=$node handle=$handle state=opening" \
        "file_call io=[0-9]+ state=started backend=$BACKEND op=read node=$node handle=$handle opens=1" \
        'file op=read behind=0 error=-' \
        "handle node=$node handle=$handle state=open" \
        "batch node=$node handle=$handle io=$batch state=buffered" \
        "buffer node=$node io=$batch step=truncate size=0" \
        "reply id=$open op=open error=-" \
        "fuse id=[0-9]+ op=write node=$node handle=$handle size=13" \
        "buffer node=$node io=$batch step=write size=13" \
        'reply id=[0-9]+ op=write error=-' \
        "fuse id=[0-9]+ op=flush node=$node handle=$handle" \
        "file_call io=$batch state=started backend=$BACKEND op=write .* size=13" \
        "file op=write behind=0 error=- io=$batch size=0 ms=[0-9]+" \
        "batch node=$node handle=$handle io=$batch state=stored" \
        'reply id=[0-9]+ op=flush error=-' \
        "fuse id=[0-9]+ op=release node=$node handle=$handle" \
        "handle node=$node handle=$handle state=closed"
}

test_tells_of_an_editors_save() {
    mount_traced
    save_as_an_editor
    end_trace
    node=$(value_of node ' reply .* op=create ')
    tells 'fuse id=[0-9]+ op=create' \
        "batch node=$node .* state=buffered" \
        "fuse id=[0-9]+ op=fsync node=$node" \
        "file_call .* backend=$BACKEND op=write node=$node .* opens=1 size=13" \
        'file op=write behind=0 error=-' \
        'file op=sync behind=0 error=-' \
        'reply id=[0-9]+ op=fsync error=-' \
        'fuse id=[0-9]+ op=rename' \
        "file_call .* backend=$BACKEND op=rename node=$node" \
        'file op=rename behind=0 error=-' \
        'reply id=[0-9]+ op=rename error=-'
}

# backends: channel
test_tells_of_the_journal() {
    mount_traced write_behind
    save_as_an_editor
    sync "$WS/"
    end_trace
    rename=$(value_of io ' file .* op=rename ')
    tells 'journal node=[0-9]+ io=[0-9]+ change=1 state=added' \
        'journal state=writing' \
        'journal state=idle error=-' \
        'reply id=[0-9]+ op=create error=-' \
        'file op=write behind=1 error=-' \
        'journal change=1 state=ended' \
        "journal node=[0-9]+ io=$rename change=2 state=added" \
        "file op=rename behind=1 error=- io=$rename" \
        'journal change=2 state=ended' \
        'journal state=removing'
}

# backends: channel
test_tells_of_the_cache_and_of_a_report_that_empties_it() {
    mount_traced
    is hush-old cat "$WS/hush-name"
    echo hush-new >"$GUEST/hush-name"
    eventually is hush-new cat "$WS/hush-name"
    end_trace
    node=$(value_of node ' cached .* what=content')
    tells "cached node=$node what=content" \
        "report node=$node kind=modified" \
        "file_call .* op=read node=$node"
}

test_tells_of_a_write_that_fails() {
    mount_traced
    exec 3>>"$WS/hush-name"
    put "$BOX/ctl" pause
    echo hush-content >&3 || true
    exec 3>&-
    eventually kept_file
    put "$BOX/ctl" resume
    unmount
    tells 'batch .* state=buffered' 'file op=write behind=0 error=E[A-Z]+' \
        'batch .* state=failed' 'unsaved .* kept=1 error=E[A-Z]+'
    lacks hush cat trace
}

test_tells_of_a_commands_files_but_not_of_its_stream() {
    mount_traced
    start_command hush-job 'echo hush-output; sleep 600'
    eventually is hush-output cat "$JOB/log"
    in_background cat "$JOB/wait"
    eventually has '/wait$' readlink "/proc/$!/fd/3" # so it blocks in its read, not its open
    eventually blocked $!
    interrupt $!
    expect_errno EINVAL put "$BOX/ctl" hush-verb
    end_trace
    job=$(value_of job ' op=open .* file=wait ')
    tells 'fuse id=[0-9]+ op=mkdir file=exec' \
        'fuse id=[0-9]+ op=open file=cmd' \
        'fuse id=[0-9]+ op=release file=cmd' \
        "fuse id=[0-9]+ op=open file=log job=$job" \
        "fuse id=[0-9]+ op=read file=wait job=$job" \
        'interrupt id=[0-9]+' \
        'reply id=[0-9]+ op=read error=EINTR' \
        'fuse id=[0-9]+ op=write file=ctl job=-' \
        'reply id=[0-9]+ op=write error=EINVAL'
    lacks 'op=(read|write) .*file=(log|cmd)' cat trace
}
