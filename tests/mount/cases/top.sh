# `miosafs top`, with tmux as the user's terminal.

window() {
    tmux -u -S "$WORK/tmux" -f /dev/null "$@"
}

press() {
    window send-keys "$@"
}

enter() {
    press -l "$1"
    press Enter
}

screen() {
    window capture-pane -p "$@"
}

# shows ERE...
shows() {
    local pattern
    for pattern; do
        eventually has "$pattern" screen
    done
}

line() {
    screen | sed -n "$1p"
}

# The first word of each row, in one line.
names() {
    screen | sed -nE 's/^[ >]([^ ]+) +(running|paused|stopped) .*/\1/p' | paste -sd ' '
}

settings() {
    stty -g -F "$(window display-message -p '#{pane_tty}')"
}

# Alternate screen, cursor shown, application arrows.
modes() {
    window display-message -p '#{alternate_on}#{cursor_flag}#{keypad_cursor_flag}'
}

# start_top [VARIABLE=VALUE...]: the outer shell is dash, as bash would repair the terminal itself.
start_top() {
    if [[ ! ${COOKED:-} ]]; then
        window new-session -d -x 80 -y 24 'PS1=outer: dash -i'
        shows '^outer:'
        COOKED=$(settings)
        enter 'trap : INT'
    fi
    enter "clear; $* miosafs top; echo \"status \$?\""
    shows '^[0-9]+ sandbox'
    TOP=$(pgrep -f '^miosafs top')
}

# expect_restored STATUS
expect_restored() {
    shows "status $1\$"
    is "$COOKED" settings
    is 010 modes
}

quit() {
    press q
    expect_restored 0
}

# Its other descriptors come and go meanwhile.
feeds() {
    test -d "/proc/$TOP/fd"
    { readlink "/proc/$TOP/fd/"* || true; } | awk '/watch\/metrics$/ { n++ } END { print n + 0 }'
}

# stage ROW...: covers the mount with plain files, for figures that no guest would hold still.
stage() {
    mount_fake channel=off
    mkdir -p staged/.miosa
    printf 'link up\nwatch_all 1\n' >staged/.miosa/status
    restage "$@"
    mount --bind staged "$MNT"
}

# restage ROW...: as a later release might write it, with another order and a new column.
restage() {
    printf '%b\n' 'id novel name state health cpu_pct mem_pct disk_pct timeout_remaining_sec' "$@" |
        tr ' ' '\t' >table
    mv table staged/.miosa/sandboxes
}

unstage() {
    umount "$MNT"
}

FLEET=(
    '1 x ant running ok 50.0 10.0 30.0 90'
    '2 x bee running warning 100.0 20.0 0.0 7200'
    '3 x cat paused asleep - - - -'
    '4 x dog10 running unresponsive - - - 30'
    '5 x dog9 running ok 5.0 80.0 60.0 600'
)

test_shows_figures_and_costs_at_80_by_24() {
    start_fake
    fake change demo estimated_cost_cents=123 billing_rate_cents_per_hour=8.93
    fake add name=idle state=paused
    mount_fake
    start_top
    shows '^2 sandboxes  1 running' '^\$0\.089/h now .* this month .* credit$' \
        '^▲NAME +STATE +HEALTH +CPU +MEM +DISK +LEFT +COST$' \
        '^>demo +running +(ok|warning) +([0-9]+% [^ ]+ +){3}[0-9hms]+ +\$1\.23$' \
        '^ idle +paused +asleep +- +- +- ' \
        '^─ demo .* \$0\.089/h ' '^ CPU +[▁▂▃▄▅▆▇█]{2,} MEM +[▁▂▃▄▅▆▇█]{2,} DISK +[▁▂▃▄▅▆▇█]{2,}$'
    has '^q quit .* r resume +1/2$' line 24
    press '?'
    shows 'pause, after asking'
    press Escape
    shows '^>demo'
    quit
}

test_wakes_nothing_and_keeps_nothing_awake() {
    start_fake
    fake add name=idle state=paused
    mount_fake
    start_top
    shows '^>demo .*%'
    is 1 feeds
    local activity
    activity=$(fake show demo activity)
    shows '^ CPU +[^ ]{5,} MEM'
    is "$activity" fake show demo activity
    expect_between "$(fake count route=usage)" 2 4

    fake change demo state=paused
    shows '^>demo +paused +asleep +- +- +- '
    eventually is 0 feeds
    quit
    never_woken
    is 0 fake show idle wakes
    is 0 fake show idle activity
}

test_says_why_figures_are_missing() {
    start_fake
    fake machine demo vax
    mount_fake
    start_top
    shows '^No figures for demo: ' vax '^>demo +running [^%]*$'
    eventually is 0 feeds
    quit

    fake add name=refused
    fake fault status route=terminal status=403 message=forbidden
    start_top
    shows '^No figures for refused: ' forbidden
    quit
}

test_opens_no_feed_under_watch_all() {
    mount_fake watch_all
    start_top
    shows '^>demo .*%'
    is 0 feeds
    quit
}

test_shows_local_sandboxes_without_costs() {
    mount_local
    start_top
    shows '^>demo +running .*%' '^ CPU +[^ ]{2,} MEM'
    lacks 'COST|\$|credit' screen
    quit
    miosafs top --once >once
    has '^demo +running .*%' cat once
    lacks 'COST|\$|credit' cat once
}

test_follows_the_window_size() {
    stage "${FLEET[@]}"
    start_top
    shows '^>ant +running +ok +50% ██+[^ █]*· +10% .* 30% .* 1m30s$'
    window resize-window -x 150 -y 30
    shows '^ bee .* 100% █{10} +█+ +20% .* 0% ·{10} +▁+ +2h00m$'
    eventually has '^q quit' line 30
    window resize-window -x 40 -y 8
    shows '^>ant +running +50% +10% +1m30s$'
    eventually has '^q quit' line 8
    window resize-window -x 3 -y 2
    eventually is 2 eval 'screen | wc -l'
    press End '?' End Escape
    window resize-window -x 80 -y 24
    shows '^>dog10'
    quit
    unstage
}

test_needs_neither_colour_nor_utf8() {
    local colour=$'\e''\[([0-9]+;)*[34][0-7]m'
    stage "${FLEET[@]}" '6 x é日 paused asleep - - - -'
    start_top
    has "$colour" screen -e
    quit
    start_top NO_COLOR=1
    lacks "$colour" screen -e
    has $'\e''\[(0;)?7m.*>ant' screen -e
    quit
    start_top TERM=vt100 LC_ALL=C
    shows '^>ant .* 50% \|+\.+ ' '^ \?\? +paused' '^ CPU +-+ MEM +_+ DISK +,+$'
    lacks "$colour" screen -e
    LC_ALL=C lacks '[^ -~]' screen
    press End
    shows '^>\?\? '
    quit
    enter 'TERM=dumb miosafs top; echo "status $?"'
    shows 'cannot draw on a terminal of the type "dumb"'
    expect_restored 1
    unstage
}

# sorts KEY NAMES
sorts() {
    press "$1"
    eventually is "$2" names
}

test_sorts_and_filters() {
    stage "${FLEET[@]}"
    mkdir staged/{1,2,5}
    echo 'cost_cents 7.5' >staged/1/usage
    echo 'cost_cents 0' >staged/2/usage
    echo 'cost_cents 250000' >staged/5/usage
    start_top
    shows '^>ant .* \$0\.0[78]$' '^ bee .* \$0\.00$' '^ cat .* -$' '^ dog9 .* \$2500$'
    is 'ant bee cat dog9 dog10' names
    sorts N 'dog10 dog9 cat bee ant'
    sorts S 'ant bee dog9 dog10 cat'
    sorts H 'dog10 bee ant dog9 cat'
    sorts C 'bee ant dog9 cat dog10'
    sorts I 'dog9 ant bee cat dog10'
    sorts Right 'dog9 bee ant cat dog10'
    sorts D 'dog9 ant bee cat dog10'
    sorts T 'dog10 ant dog9 bee cat'
    sorts '$' 'dog9 ant bee cat dog10'
    shows '▼COST$' '^>ant'

    # While a filter is typed, q is a letter.
    press / D O q
    shows 'No name matches'
    sorts BSpace 'dog9 dog10'
    press Enter N Home
    shows '^>dog9' 'filter: DO '
    sorts Escape 'ant bee cat dog9 dog10'
    shows '^>dog9'
    quit
    unstage
}

test_scrolls_through_500_sandboxes() {
    start_fake
    fake add_many 499
    mount_fake channel=off
    start_top
    shows '^500 sandboxes' 'No figures for box[0-9]+: .*channel' '^>box1 +running +[^%]*$'
    press Down Down
    shows '^>box3 ' ' 3/500$'
    press End
    shows '^>demo ' '^ box499 ' ' 500/500$'
    press Up PPage
    shows '^>box48[0-9] '
    press Home NPage NPage
    shows '^>box3[0-9] '
    lacks '^ box1 ' screen

    press Home Down
    shows '^>box2 '
    fake change box2 name=zebra
    shows '^>zebra ' ' 500/500$'
    quit
}

costs() {
    "$@" | grep -c ' \$0\.05$'
}

test_reads_costs_sparingly() {
    local rows=() id began
    for id in {1..60}; do
        rows+=("$id x box$id paused asleep - - - -")
        mkdir -p "staged/$id"
        echo 'cost_cents 5' >"staged/$id/usage"
    done
    stage "${rows[@]}"
    is 50 costs miosafs top --once

    began=$SECONDS
    start_top
    shows '^ box3 .* \$0\.05$'
    expect_between "$(costs screen)" 3 $((2 * (SECONDS - began) + 3))
    press End
    shows '^ box4[0-9] .* \$0\.05$'
    quit
    unstage
}

test_pauses_and_resumes() {
    start_fake
    fake add name=other state=paused
    mount_fake
    start_top
    shows '^>demo .*%' # a complaint about its feed would hide the news
    press p
    shows '^Pause demo\? \[y/N\]'
    press n
    shows '^q quit'
    requested 0 route=pause

    fake fault stall route=pause
    press p y
    shows '^>demo +pausing'
    press Down
    shows '^>other'
    fake clear
    shows '^Paused demo' '^ demo +paused'
    requested 1 route=pause

    fake fault status route=resume status=402 code=INSUFFICIENT_CREDITS message=penniless count=1
    press r
    shows '^Cannot resume other: ' 'penniless'
    press r
    shows '^>other +running .*%'

    # An order that is followed at once by q is still given.
    press p y q
    expect_restored 0
    eventually is paused fake show other state
}

test_a_question_lapses_with_its_sandbox() {
    stage "${FLEET[@]}"
    mkdir staged/2
    touch staged/2/ctl
    start_top
    press p
    shows '^Pause ant'
    restage "${FLEET[@]:1}"
    shows '^>bee' '^q quit'
    press y r
    shows '^Resumed bee'
    is resume cat staged/2/ctl
    quit
    unstage
}

test_attaches_and_returns() {
    start_fake
    fake add name=idle state=paused
    mount_fake
    start_top
    press Enter
    shows '^Attaching to demo'
    enter 'echo ready $((6 * 7)); stty size'
    shows 'ready 42' '^24 80$'
    window resize-window -x 90 -y 30
    enter exit
    eventually has '^q quit' line 30

    press Down a
    shows '^Resume idle and attach\?'
    is 0 fake show idle wakes
    fake fault status route=resume,terminal status=402 message=penniless
    press y
    shows 'miosafs: .*pty/new' '^>idle'
    fake clear

    press Up a
    shows '^Attaching to demo'
    enter 'echo again $((6 * 7))'
    shows 'again 42'
    enter 'sleep 600'
    eventually has '^foreground sleep' sh -c 'cat "$BOX"/pty/*/status'
    press C-]
    shows '^>demo' 'runs on; to come back: miosafs attach'
    rmdir "$BOX"/pty/[0-9]*

    press a
    enter 'echo last $((6 * 7))'
    shows 'last 42'
    kill -TERM "$TOP"
    expect_restored 143
    eventually guest_lacks 'sh -l'
}

test_foreign_text_stays_text() {
    stage '1 x a\e]2;owned\a\e[2J running \e[31mok 1 1 1 1' \
        '2 x b日本語日本語日本語日本語日本語日本語日本語日本語日本語日本語 running ok 1 1 1 1' \
        '3 x c\xc2\x9b2J\xff\xe2\x80\xae%s%n running ok nan 1e99 -1 x' \
        '4 x de\xcc\x81 running ok 1 1 1 1' '../5 x escapes running ok 1 1 1 1' '' '1 x twice'
    start_top
    shows '^4 sandboxes' '^>a\?\]2;owned\?\?\[2J +running +\?\[31mok ' '^ b日本.*… +running' \
        '^ c\?2J.\?%s%n +running +ok +- +- +- +-$'
    differs owned window display-message -p '#{pane_title}'
    local row
    for row in 3 4 5 6; do
        is 80 eval "line $row | wc -L"
    done
    quit
    lacks '[[:cntrl:]]' miosafs top --once
    unstage
}

test_odd_names_from_the_service_work() {
    start_fake
    fake change demo 'name="日本 \u202e$(x)"' 'size="\u001b]2;owned\u0007"'
    fake add 'name="\u001b[2J\tx"' state=paused
    mount_fake
    start_top
    press End
    shows '^2 sandboxes' '^>日本 \?\$\(x\) +running .*%' '^ [0-9a-f]{8} +paused' '^─ 日本 .*2;owned'
    differs owned window display-message -p '#{pane_title}'
    press p y
    shows '^>日本 .* paused'
    quit
}

test_restores_the_terminal_on_every_exit() {
    mount_fake
    start_top
    is 101 modes
    press C-c
    expect_restored 130
    start_top
    kill -TERM "$TOP"
    expect_restored 143
    start_top
    kill -HUP "$TOP"
    expect_restored 129

    start_top
    shows '^>demo .*%'
    press C-z
    expect_restored 148
    enter 'fg; echo "status $?"'
    shows '^>demo'
    eventually is 101 modes
    quit

    start_top
    window kill-server
    eventually refute pgrep -f '^miosafs top'
}

test_ends_with_its_mount() {
    mount_fake
    start_top
    eventually is 1 feeds
    umount -l "$MNT"
    expect_restored 1
    has "miosafs: $MNT is no longer mounted" screen -J
    expect_daemon_exit 0

    mount_fake channel=off
    start_top
    kill -KILL "$(daemon_pid)"
    expect_restored 1
    has "miosafs: the daemon of $MNT has ended" screen -J
    expect_daemon_exit 137
    umount -l "$MNT"
}

test_keys_work_while_the_mount_or_the_service_is_stuck() {
    start_fake
    fake add name=idle state=paused
    mount_fake
    start_top
    shows '^>demo .*%'
    kill -STOP "$(daemon_pid)"
    shows '^NO UPDATE FOR [0-9]s'
    press Down
    shows '^>idle'
    kill -CONT "$(daemon_pid)"
    shows '^2 sandboxes'
    fake down refuse
    shows '^LINK DOWN'
    fake up
    shows '^2 sandboxes'
    quit
}

test_once_prints_plain_text() {
    start_fake
    fake change demo name=a-name-that-is-much-longer-than-its-usual-column estimated_cost_cents=123
    fake add_many 59 state=paused
    mount_fake
    # It waits only 4 s for figures, which a busy machine may need to open the channel.
    BOX=$MNT/a-name-that-is-much-longer-than-its-usual-column in_guest true
    miosafs top >once
    has '^60 sandboxes  1 running' cat once
    has '^NAME +STATE +HEALTH +CPU +MEM +DISK +LEFT +COST$' cat once
    has '^a-name-.*-column running +[a-z]+ +([0-9]+% [^ ]+ +){3}[0-9hms]+ +\$1\.23$' cat once
    has '^box59 +paused +asleep +- +- +- ' cat once
    lacks '[[:cntrl:]]' cat once
    requested 0 route=resume
}

test_once_does_not_wait_for_what_is_stuck() {
    mount_fake channel=off
    fake fault stall route=usage,spending
    timeout -s KILL 10 miosafs top --once >once 2>said
    has '^demo +running [^%]*$' cat once
    has 'warning: No figures for demo: .*channel' cat said
}

test_finds_its_mount() {
    expect_failure 'you have no mount' miosafs top
    expect_failure 'is not a mount of miosafs' miosafs top .
    expect_status 2 miosafs top --twice
    expect_status 2 miosafs top one two
    mount_fake channel=off
    mkdir part again
    mount --bind "$BOX" part
    mount --bind "$MNT" again
    has '^demo ' miosafs top
    umount part again

    MNT=$CASE/second STATE=$CASE/state2 mount_local channel=off
    put "$CASE/second/.miosa/ctl" 'create extra'
    expect_failure "you have 2 mounts: $MNT, $CASE/second" miosafs top
    has '^1 sandbox ' miosafs top "$MNT/"
    has '^2 sandboxes' env -C "$CASE/second/demo/pty" miosafs top
}
