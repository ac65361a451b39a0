# What env accepts, refuses and remarks on.

# reads_as TEXT VALUE: once TEXT is saved, sourcing env in either shell gives P that value.
reads_as() {
    printf %s "$1" >file
    cp file "$BOX/env"
    for shell in dash bash; do
        is "[$2]" $shell -c '. "$BOX/env"; printf "[%s]" "$P"'
    done
}

# refused TEXT [PATTERN]
refused() {
    local before
    before=$(<"$BOX/env")
    expect_refused EINVAL append "$BOX/env" "$1"
    has "env: .*${2:-}" tail -n 1 "$BOX/errors"
    is "$before" cat "$BOX/env"
}

test_takes_files_as_people_save_them() {
    mount_fake
    for text in P=x "P='x'" 'P="x"' 'export P=x' 'P = x' '  P=x  ' $'\tP=x' $'P=x\r\n' \
        $'\xef\xbb\xbfP=x\n' $'# note\n\n\nP=x\n' $'P=old\nP=x\n' $'P="x"\r\n' \
        $'\xef\xbb\xbf# note\r\n\r\nexport P = "x" # why\r\n'; do
        reads_as "$text" x
        is P=x cat "$BOX/env"
    done
}

test_a_hash_starts_a_comment_only_after_a_space() {
    mount_fake
    reads_as 'P=123#4' '123#4'
    reads_as 'P=1 # note' 1
    reads_as 'P="1 # kept"' '1 # kept'
}

test_values_stay_text() {
    mount_fake
    for value in 'pa$word' 'a`touch ran`' '$(touch ran)' '${HOME}' '~' '*' 'a;touch ran' a=b=c \
        'two words' 'größe🙂' ''; do
        reads_as "P=$value" "$value"
    done
    reads_as "P=\"it's\"" "it's"
    reads_as "P='say \"hi\" \\'" "say \"hi\" \\"
    reads_as $'P=" one\n\n# two\nQ=3 "\n' $' one\n\n# two\nQ=3 '
    reads_as $'P="one\r\ntwo"\r\n' $'one\ntwo'
    test ! -e ran
}

test_backticks_quote_as_in_dotenv() {
    mount_fake
    reads_as $'P=`it\'s "x" # y` # note' $'it\'s "x" # y'
    reads_as $'P=`one\r\nQ=two`\r\n' $'one\nQ=two'
    reads_as 'P=`touch ran`' 'touch ran'
    test ! -e ran
    refused 'P=`pwd`/bin' 'closing quote'
}

test_what_dotenv_would_read_otherwise_gets_a_note() {
    mount_fake
    append "$BOX/env" 'COLOUR=#fff'
    eventually noted 'COLOUR keeps its #'
    append "$BOX/env" 'DIR="C:\temp"'
    eventually noted 'DIR .*escape'
    append "$BOX/env" 'URL=${HOST}/api'
    eventually noted 'URL .*not expanded'
}

test_a_stored_value_that_is_now_refused_still_opens() {
    mount_fake
    put "$BOX/env" A=1
    local stored=("$STATE"/env/*.json)
    put "${stored[0]}" \
        '{"format":1,"variables":{"A":["%60id%60",1],"AGENT_BROWSER_SESSION":["a/b",1]}}'
    append "$BOX/env" B=2
    is $'A=\'`id`\'\nAGENT_BROWSER_SESSION=a/b\nB=2' cat "$BOX/env"
    is '`id` a/b' in_guest 'echo "$A $AGENT_BROWSER_SESSION"'
}

test_what_it_reads_can_be_written_back() {
    mount_fake
    put "$BOX/env" $'A="it\'s $x"\nB=\'say "hi" \\\'\nC="two\nlines"\nD='
    cp "$BOX/env" saved
    is 4 grep -c '^[A-D]=' saved
    cp saved "$BOX/env"
    cmp saved "$BOX/env"
}

test_a_write_may_split_a_line_anywhere() {
    mount_fake
    printf '\xef\xbb\xbfA=größe\r\nB="x\r\ny"\r\n' | dd bs=1 of="$BOX/env" status=none
    is $'größe x\ny' dash -c '. "$BOX/env"; echo "$A $B"'
}

test_bad_lines_are_refused_with_a_reason() {
    mount_fake
    for text in 'just words' =1 1A=1 A-B=1 'A B=1' 'unset 1A' '{"A": 1}'; do
        refused "$text"
    done
    expect_refused EINVAL eval 'printf "A=x\\0y\n" >>"$BOX/env"'
    printf 'A=1\n' | iconv -t UTF-16 >wide
    expect_refused EINVAL cp wide "$BOX/env"
    noted UTF-16
}

test_the_browsers_internal_names_are_refused() {
    mount_fake
    refused AGENT_BROWSER_DAEMON=1 AGENT_BROWSER_DAEMON
    refused AGENT_BROWSER_DASHBOARD= AGENT_BROWSER_DASHBOARD
}

test_values_that_the_browser_would_misread_are_refused() {
    mount_fake
    for setting in IDLE_TIMEOUT_MS={15min,-1,1.5h} HEADED=off DEFAULT_TIMEOUT=25s \
        SCREENSHOT_FORMAT=jpg STREAM_PORT=70000 COLOR_SCHEME=black SESSION={a/b,} NAMESPACE=.. \
        EXECUTABLE_PATH= ALLOWED_DOMAINS=https://a.example; do
        refused "AGENT_BROWSER_$setting" "${setting%=*}"
    done
}

test_values_that_the_browser_understands_are_accepted() {
    mount_fake
    for setting in IDLE_TIMEOUT_MS={0,60000,15m,1h} HEADED={1,true,0} SCREENSHOT_FORMAT=jpeg \
        ENGINE=obscura; do
        append "$BOX/env" "AGENT_BROWSER_$setting"
        has "^AGENT_BROWSER_$setting$" cat "$BOX/env"
    done
}

test_doubtful_changes_are_accepted_with_a_note() {
    mount_fake
    append "$BOX/env" PLAIN=1
    is '' cat "$BOX/errors"
    append "$BOX/env" AGENT_BROWSER_HEADDED=1
    noted HEADDED
    append "$BOX/env" AGENT_BROWSER_COLOR_SCHEME=dark
    noted COLOR_SCHEME
    is 4 grep -c '' "$BOX/env"
    put "$BOX/env" PLAIN=2
    eventually noted IDLE_TIMEOUT_MS
    is PLAIN=2 cat "$BOX/env"
}

test_a_note_says_how_a_running_browser_takes_a_change() {
    mount_fake
    append "$BOX/env" AGENT_BROWSER_IDLE_TIMEOUT_MS=60000
    eventually noted 'ignores the change to AGENT_BROWSER_IDLE_TIMEOUT_MS.*agent-browser close'
    append "$BOX/env" $'AGENT_BROWSER_PIN_TAB=1\nAGENT_BROWSER_CA_CERT=/etc/ca.pem'
    eventually noted 'blank its page.*CA_CERT'
    append "$BOX/env" AGENT_BROWSER_STATE=/workspace/login.json
    eventually noted 'every agent-browser command starts from a blank page'
    lacks 'not a known' cat "$BOX/errors"
}

test_secret_values_stay_out_of_errors() {
    mount_fake
    append "$BOX/env" AGENT_BROWSER_PROXY_PASSWORD=hunter2
    append "$BOX/env" AGENT_BROWSER_PROXY_PASWORD=hunter2
    refused AGENT_BROWSER_ENCRYPTION_KEY=hunter2
    refused 'AWS_SECRET_ACCESS_KEY hunter2'
    lacks hunter2 cat "$MNT/.miosa/errors" "$HARNESS/mnt.log"
}
