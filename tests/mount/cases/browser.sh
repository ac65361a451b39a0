# browser/, with the real agent-browser in two versions.

# With an agent's file tools, which write by a rename: four calls.
signs_in() {
    program agent write "$BROWSER/ctl" "open $SITE/form"
    program agent read "$BROWSER/page" >page
    is "url $SITE/form
title Sign in
tabs *t1
errors 1
bytes_omitted 0" header_of page
    program agent write "$BROWSER/ctl" "fill $(ref 'textbox "Name')  --json  \$(id) \"é\" # 
fill @$(ref 'textbox "Password') hunter2
select $(ref combobox) Very large
check $(ref checkbox)
click $(ref 'button "Sign in')"
    program agent read "$BROWSER/page" >page
    is Welcome key page title
    has 'stay=\(on\)' text_of page
    is 'name=( --json  $(id) "é" # )
password=(hunter2)
size=(l)
stay=(on)' cat "$BROWSER/text"
    is "$SITE/welcome" cat "$BROWSER/url"
    is 1 grep -c POST requests
}

keeps_text_as_text() {
    local text
    visit /form
    for text in --clear --delay --help -h ---; do
        verbs $'fill input[name="name"]\r' "type 'label input' $text"$'\r'
        is "\"$text\"" value 'document.forms[0].name.value'
    done
    verbs 'press Backspace' 'press x' 'check [name=stay]' 'uncheck [name=stay]' 'scroll down'
    is '["--x",false]' value 'const f = document.forms[0]; [f.name.value, f.stay.checked]'
    expect_refused EIO verbs 'select select huge'
    noted '`select`: it has no option'
    put "$BROWSER/eval" 'setTimeout(() => document.body.append("--url"), 300)'
    verbs 'wait --url' 'type [name=name] y' 'press Enter' 'wait name=('
    is Welcome key "$BROWSER/page" title
    verbs back
    is "$SITE/form" cat "$BROWSER/url"
}

hides_what_is_filled_in() {
    expect_refused EIO verbs 'fill hunter2'
    expect_refused EIO verbs 'scroll up' 'fill #none hunter2' 'click button'
    noted 'browser/ctl: `fill`, verb 2 of 3, at which the write stopped: nothing has'
    has '^last_error `fill`.*nothing has' cat "$BROWSER/status"
    expect_refused EINVAL verbs hunter2
    lacks hunter2 cat "$BOX/errors" "$BROWSER/status" trace
    has 'browser .*file=ctl op=write state=failed error=EIO' cat trace

    verbs 'fill [name=password] hunter2' 'wait go on' &
    eventually guest_runs 'agent-browser.*batch'
    lacks hunter2 sh -c 'cat /proc/[0-9]*/cmdline 2>/dev/null; true'
    requested 0 route=exec,stream 'body=hunter2|aHVudGVy|dW50ZXIy|bnRlcj'
    kill $!
}

uses_a_form() {
    mount_browser "$1" "trace=$WORK/trace"
    is $'state closed\nversion '"$2"$'\nsession default' cat "$BROWSER/status"
    signs_in
    is open field "$BROWSER/status" state
    keeps_text_as_text
    hides_what_is_filled_in
}

# backends: channel plain
test_a_form_with_the_old_version() {
    uses_a_form old 0.26.0
}

# backends: channel plain
test_a_form_with_the_new_version() {
    uses_a_form new "$(/usr/local/lib/miosafs-tests/new/agent-browser --version | cut -d' ' -f2)"
}

is_stale() {
    expect_refused ESTALE verbs "$@"
    refute grep /hit/ requests
}

acts_on_the_right_control() {
    local line name
    visit /traps
    : >requests
    verbs 'type #user lovelace'
    for line in 'fill #'{off,unseen,fixed,total,1st,day,count}' secret' 'type p secret' \
        'check #'{box,who} 'uncheck #radio' 'select #'{menu,user}' no' 'click #unseen' \
        "click $(ref Off)" "click $(ref Under)"; do
        expect_refused EIO verbs "$line"
    done
    verbs 'fill #day 2024-01-02' 'fill #notes new' 'select #menu go' "click $(ref Far)" \
        'wait Total: 5' 'wait shade' "fill $(ref Inner) inside"
    is '["adalovelace","kept","2024-01-02","1","new","inside"]' \
        value '[user.value, fixed.value, day.value, count.value, notes.innerText, document.title]'
    for name in Drop Remove; do
        verbs "click $(ref "$name")"
        expect_refused ESTALE verbs "click $(ref "$name")"
        is 1 grep -c "$name" "$BROWSER/text"
    done
    is $'GET /hit/go\nGET /hit/far' grep -ao 'GET /hit/.*' requests
    has 'native code' value 'String(document.body.getAttribute)'
}

keeps_refs() {
    mount_browser "$1"
    append "$BOX/env" $'AGENT_BROWSER_ANNOTATE=1\nAGENT_BROWSER_SCREENSHOT_FORMAT=jpeg'
    put "$BROWSER/url" "$SITE/links"
    is_stale 'click e1'
    visit /links
    is_stale 'click e999'
    is_stale "click $(ref 'Same tab')" "click $(ref Press)"
    is "$SITE/buttons" cat "$BROWSER/url"

    visit /links
    verbs "click $(ref Push)"
    is_stale "click $(ref Press)"

    # A command shares the session.
    visit /links
    is "$SITE/links" in_guest 'agent-browser get url'
    in_guest "agent-browser open $SITE/buttons && agent-browser snapshot" >/dev/null
    is_stale "click $(ref Press)"

    visit /links
    verbs "click $(ref Replace)" "click $(ref 'New tab')"
    is_stale "click $(ref Press)"
    cp "$BROWSER/page" page
    is 't1 *t2' key page tabs
    is Buttons key page title
    verbs 'tab t1'
    is_stale "click $(ref Press)"
    is "$SITE/replaced" cat "$BROWSER/url"
    expect_refused EIO verbs 'tab t9'

    visit /rows
    verbs "click $(ref Delete)"
    is_stale "click $(ref Delete)"
    verbs "click $(grep Delete page | sed -nE '3s/.*ref=(e[0-9]+).*/\1/p')"
    is 'row1 Delete' grep row "$BROWSER/text"

    verbs "click $(ref Add)"
    cat "$BROWSER"/{status,url,text,console,eval} >/dev/null
    cp "$BROWSER/screenshot.png" .
    has PNG head -c 4 screenshot.png
    expect_status 2 grep -r Add "$BROWSER/"
    verbs "click $(ref Add)"
    is $'GET /hit/add\nGET /hit/add' grep /hit/ requests
    is '' find "$(guest_file /tmp)" -name shot.png
    acts_on_the_right_control

    unmount
    mount_fake
    : >requests
    is_stale "click $(ref Far)"
    is "$SITE/traps" cat "$BROWSER/url"
}

test_refs_with_the_old_version() {
    keeps_refs old
}

test_refs_with_the_new_version() {
    keeps_refs new
}

answers_a_dialog() {
    visit /dialog
    verbs "click $(ref Ask)"
    is "url $SITE/dialog
dialog confirm Sure? url x
tabs *t1" cat "$BROWSER/page"
    is "$SITE/dialog" cat "$BROWSER/url"
    local file
    for file in text console screenshot.png; do
        expect_refused EBUSY cat "$BROWSER/$file"
    done
    expect_refused EIO verbs 'click button'
    noted 'a dialog is open'
    verbs accept
    is true key "$BROWSER/page" title
    is 1 grep -c /hit/ask requests
    expect_refused EIO verbs dismiss
}

survives_a_crash() {
    pkill -KILL -x chromium
    eventually is closed field "$BROWSER/status" state
    expect_refused ENXIO cat "$BROWSER/page"
    expect_refused ENXIO verbs reload
    verbs close
    eventually guest_lacks chromium.*remote-debugging
    visit /links
    is Links key page title
    is 1 value 1
    verbs close
    is closed field "$BROWSER/status" state
    expect_refused ENXIO cat "$BROWSER/eval"
}

meets_a_dialog_and_a_crash() {
    mount_browser "$1"
    append "$BOX/env" $'AGENT_BROWSER_SESSION=own\nAGENT_BROWSER_NAMESPACE=space'
    answers_a_dialog
    if [[ $1 == new ]]; then
        verbs 'click button' dismiss
        is false key "$BROWSER/page" title
        verbs "open $SITE/traps" 'click #who' 'accept --json me'
        is '--json me' key "$BROWSER/page" title
    fi
    survives_a_crash
}

test_a_dialog_and_a_crash_with_the_old_version() {
    meets_a_dialog_and_a_crash old
}

test_a_dialog_and_a_crash_with_the_new_version() {
    meets_a_dialog_and_a_crash new
}

distrusts_pages() {
    put "$BROWSER/url" "$SITE/hostile"
    put "$BROWSER/eval" 'rename(), null'
    cp "$BROWSER/page" page
    is 'url title tabs errors bytes_omitted' sh -c "sed '/^$/Q; s/ .*//' page | xargs"
    expect_between "$(key page title | wc -c)" 1000 1025 'the size of the title'
    lacks $'[\001-\010\013-\037\177]|\u009b|\u2028' \
        cat page "$BROWSER/text" "$BROWSER/console" <(value text)
    is 'log a url evil   [2J 1m  z' grep -m1 ^log "$BROWSER/console"
    is 1 grep -c '^uncaught ' "$BROWSER/console"
    is '"a\nurl evil\n\n\u001b[2J\u009b1m\u0000\u2028z"' value text

    visit /long
    expect_between "$(text_of page | wc -c)" 32700 32768 'the size of the snapshot'
    expect_between "$(key page bytes_omitted)" 10000 1000000 bytes_omitted
    is 'the end' tail -n 1 "$BROWSER/text"
    is 3000 grep -c 'line .* é' "$BROWSER/text"

    visit /scriptless
    verbs "click $(ref Go)"
    is Buttons key "$BROWSER/page" title
}

evaluates() {
    is '{"b":0.1,"a":[2,null]}' value 'const a = {b: 0.1, a: [2, null]}; Promise.resolve(a)'
    is null value 'const a = undefined; a'
    { echo 'Math.max('; seq -s, 20000; echo ')'; } >"$BROWSER/eval"
    is 20000 cat "$BROWSER/eval"
    program agent write "$BROWSER/eval" $'\xef\xbb\xbfhit("eval"),\r\n6 * 7\r\n'
    is 42 program agent read "$BROWSER/eval"
    is 42 cat "$BROWSER/eval"
    is 1 grep -c /hit/eval requests

    put "$BROWSER/eval" 'nothing()'
    has 'nothing is not defined' key "$BROWSER/page" last_error
    expect_refused EIO cat "$BROWSER/eval"
    is '' cat "$BROWSER/eval"
    iconv -t UTF-16 <<<1 >"$BROWSER/eval"
    expect_refused EINVAL cat "$BROWSER/eval"

    exec 3>"$BROWSER/eval"
    echo 5 >&3
    is Buttons key "$BROWSER/page" title
    expect_refused EBUSY cat "$BROWSER/eval"
    exec 3>&-
    is 5 cat "$BROWSER/eval"
}

fails_to_load() {
    expect_refused EIO put "$BROWSER/url" http://127.0.0.1:8001/
    noted 'browser/url: `open`: .*ERR_CONNECTION_REFUSED'
    has ERR_CONNECTION_REFUSED key "$BROWSER/page" last_error

    put_by_rename "$BROWSER/url" "$SITE/endless"
    cp "$BROWSER/page" page
    has '[Tt]imed out|did not finish' key page last_error
    is 1 key page loading
    verbs "click $(ref Press)"
    is 1 grep -c /hit/endless requests
    lacks last_error cat "$BROWSER/status"
}

reads_all_kinds_of_page() {
    mount_browser "$1"
    distrusts_pages
    evaluates
    fails_to_load
}

test_pages_with_the_old_version() {
    reads_all_kinds_of_page old
}

test_pages_with_the_new_version() {
    reads_all_kinds_of_page new
}

# After 30 s without an answer, agent-browser's client sends its command again.
test_a_verb_behind_a_busy_command_runs_once() {
    mount_browser old
    visit /links
    # It connects first, as a busy daemon accepts no connection.
    start_command busy "$AWAIT"' { await go; echo '\''{"id":"1","action":"wait","timeout":36000}'\''
        } | socat -t 0.5 - UNIX:$HOME/.agent-browser/default.sock'
    eventually has default.sock ss -x
    expect_refused EIO verbs "open $SITE/held" reload &
    eventually has holding cat requests
    is open field "$BROWSER/status" state
    release go
    is 0 cat "$JOB/wait"
    curl -s "$SITE/release" >/dev/null
    wait $!
    noted 'did not finish in 29 s; it may have taken effect'
    is /held cat "$BROWSER/text"
    is 2 grep -c 'GET /held' requests
}

# backends: channel plain
test_a_verb_runs_once_across_a_break() {
    mount_browser new
    visit /buttons
    put_by_rename "$BROWSER/ctl" "click $(ref Press)"$'\n'"open $SITE/held"
    eventually has holding cat requests
    in_background cat "$BROWSER/page"
    interrupt $!
    fake reset_all
    curl -s "$SITE/release" >/dev/null
    cp "$BROWSER/page" page
    if on_channel; then
        lacks last_error cat page
    else
        has 'it may have taken effect' key page last_error
    fi
    is "$SITE/held" key page url
    is $'GET /hit/buttons\nGET /held' grep -E '/hit|/held' requests
}

# Its daemon has no child then.
test_a_browser_that_runs_elsewhere() {
    mount_browser new
    chromium --headless --no-sandbox --remote-debugging-port=9222 --user-data-dir=profile \
        --disable-background-networking &>/dev/null &
    WAIT_MAX=60 eventually curl -sf http://127.0.0.1:9222/json/version
    put "$BOX/env" $'PATH=/usr/local/lib/miosafs-tests/new:$PATH\nAGENT_BROWSER_CDP=9222'
    append "$BOX/env" AGENT_BROWSER_NO_VERSION_CHECK=1
    visit /links
    is Links key page title
    pkill -KILL -x chromium
    eventually is closed field "$BROWSER/status" state
}

test_nothing_but_open_starts_or_wakes() {
    local file
    mount_fake
    use_browser new
    for file in url page text screenshot.png console eval; do
        expect_refused ENXIO cat "$BROWSER/$file"
    done
    expect_refused ENXIO verbs 'click e1' "open $SITE/form"
    put "$BROWSER/eval" 1
    expect_refused ENXIO cat "$BROWSER/eval"
    verbs close
    guest_lacks 'chromium|agent-browser$'
    start_site

    put "$BOX/ctl" pause
    is 'state asleep' cat "$BROWSER/status"
    expect_refused EHOSTDOWN cat "$BROWSER/page"
    expect_refused EHOSTDOWN verbs reload
    never_woken

    append "$BOX/env" AGENT_BROWSER_IDLE_TIMEOUT_MS=5000
    put "$BROWSER/url" "$SITE/form"
    is running field "$BOX/status" state
    WAIT_MAX=60 eventually is closed field "$BROWSER/status" state
}
