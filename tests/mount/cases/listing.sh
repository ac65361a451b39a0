# The top directory, and each sandbox's status.

FIRST_ID=11111111-aaaa-4bbb-8ccc-000000000001
SECOND_ID=22222222-aaaa-4bbb-8ccc-000000000002

listed() {
    (cd "$MNT" && printf '%s\n' *)
}

lists_every_page() {
    start_fake
    fake set "list_shape=$1"
    fake add_many 250
    mount_fake
    is "$(fake sandboxes | sort)" listed
}

test_lists_every_page_by_has_next_page() {
    lists_every_page meta
}

test_lists_every_page_by_total() {
    lists_every_page page
}

test_lists_a_reply_without_pages() {
    lists_every_page data
}

test_a_server_that_repeats_one_page_ends_the_listing() {
    start_fake
    fake fault reply route=list text='{"meta": {"has_next_page": true},
        "data": [{"id": "'$FIRST_ID'", "name": "only", "state": "running"}]}'
    mount_fake
    is only listed
}

test_lists_thousands_without_asking_about_each() {
    start_fake
    fake add_many 2999
    local began=$SECONDS late
    mount_fake
    ls -l "$MNT" >long
    is 3000 grep -c '^d' long
    # Once the listing is 3 s old, lookups may ask about two sandboxes a second.
    late=$((SECONDS - began - 2))
    expect_between "$(fake count route=get)" 0 $((late > 0 ? 2 * late : 0)) 'single requests'
    lacks . jq 'select(.path | test("limit=100") | not)' <(fake log route=list)
}

test_an_account_may_be_empty() {
    start_fake
    fake change demo state=destroyed
    mount_fake
    is .miosa ls -A "$MNT"
}

test_the_tree_has_its_files() {
    mount_fake
    for name in .miosa/{help,status,errors} \
        demo/{metrics,metrics.json,env,status,status.json,errors,reverses,ctl,pty/resize}; do
        test -f "$MNT/$name"
        has "^${name##*/}$" ls "$MNT/${name%/*}"
    done
    test -d "$BOX/exec"
    test -L "$BOX/pty/new"
    expect_errno ENOENT stat "$BOX/nothing"
    expect_errno ENOENT stat "$MNT/nobody"
}

test_browsing_runs_nothing() {
    start_fake
    fake add name=asleep state=paused
    mount_fake
    ls -lR "$MNT" >long
    has metrics.json cat long
    find "$MNT" -ls >/dev/null
    du -a "$MNT" >/dev/null
    stat "$BOX"/* "$BOX"/pty/* >/dev/null
    requested "$(fake count route=whoami,list,get)"
}

test_grep_ends_and_starts_nothing() {
    start_fake
    fake add name=asleep state=paused
    mount_fake
    named_terminal work
    mkdir "$BOX/exec/idle"
    grep -rs 900000 "$MNT" >found || true
    has demo/env cat found
    has asleep/env cat found
    requested 1 route=terminal
    requested 0 route=stream,resume
    is 0 fake show asleep wakes
    is running field "$PTY/status" state
}

test_an_unfit_name_gives_way_to_the_id() {
    start_fake
    local number=0 name
    for name in null '""' a/b .hidden .. -rf '"line\nbreak"' '"esc\u001b[2J"' '"nul\u0000x"' \
        "$(printf 'x%.0s' {1..201})"; do
        fake add "name=$name" "id=abcdef0$((number++))-aaaa-4bbb-8ccc-000000000000"
    done
    mount_fake
    is "$(printf '%s\n' abcdef0{0..9} demo)" listed
    for status in "$MNT"/*/status; do
        lacks '[[:cntrl:]]|^break' cat "$status"
    done
}

test_an_odd_but_fit_name_is_kept() {
    start_fake
    local names=('two words' 'größe 日本' '$(date)' "it's" '50%' '*' "$(printf 'x%.0s' {1..200})")
    for name in "${names[@]}"; do
        fake add "name=$name"
    done
    mount_fake
    for name in "${names[@]}"; do
        is "$name" field "$MNT/$name/status" name
    done
    is running field "$MNT/two words/metrics" state
}

test_duplicate_names_get_their_ids() {
    start_fake
    fake add name=twin id=$FIRST_ID
    fake add name=twin id=$SECOND_ID
    mount_fake
    is $'demo\ntwin~11111111\ntwin~22222222' listed
    is $SECOND_ID field "$MNT/twin~22222222/status" id
}

test_a_name_that_looks_like_anothers_id_hides_neither() {
    start_fake
    fake add id=$FIRST_ID
    fake add 'name="11111111"' id=$SECOND_ID
    mount_fake
    cat "$MNT"/*/status >all
    is 1 grep -c "^id $FIRST_ID" all
    is 1 grep -c "^id $SECOND_ID" all
}

test_the_full_id_is_an_unlisted_link() {
    mount_fake
    id=$(fake show demo id)
    test -L "$MNT/$id"
    is "$BOX" realpath "$MNT/$id"
    is demo listed
}

test_changes_made_elsewhere_show() {
    mount_fake
    append "$BOX/env" MINE=1
    fake add name=late
    fake change demo name=renamed state=paused
    WAIT_MAX=8 eventually is $'late\nrenamed' listed
    eventually is paused field "$MNT/renamed/status" state
    eventually absent "$BOX"
    has '^MINE=1$' cat "$MNT/renamed/env"
}

test_a_new_sandbox_resolves_without_a_listing() {
    mount_fake
    fake add name=late
    WAIT_MAX=8 eventually test -d "$MNT/late"
}

test_a_failed_sandbox_is_listed_and_a_destroyed_one_is_not() {
    start_fake
    fake set destroyed=listed
    fake add name=broken state=error
    fake add name=gone state=destroyed
    mount_fake
    is $'broken\ndemo' listed
}

test_a_destroyed_sandbox_still_answers_for_a_while() {
    mount_fake
    is demo listed
    fake change demo state=destroyed
    eventually is '' ls "$MNT"
    is destroyed field "$BOX/status" state
    is failed field "$BOX/metrics" health
}

test_status_describes_the_sandbox() {
    start_fake
    fake change demo 'metadata={"deep": {"list": [1, null]}}' novel=true
    mount_fake
    for envelope in wrapped bare; do
        fake set envelope=$envelope
        is "$(fake show demo id)" field "$BOX/status" id
        is demo field "$BOX/status" name
        is running field "$BOX/status" state
        has ' small$' cat "$BOX/status"
        has ' miosa-sandbox$' cat "$BOX/status"
        has '^timeout.* 3600$' cat "$BOX/status"
        jq -e '.name == "demo" and .novel and .metadata.deep.list == [1, null]' "$BOX/status.json"
    done
}

test_the_services_text_adds_no_line_to_status() {
    start_fake
    fake change demo 'template_id="x\nstate forged\u001b[0m"' timeout_sec=null
    mount_fake
    lacks '^state forged|[[:cntrl:]]|^timeout(_sec)? 0$' cat "$BOX/status"
}

# backends: plain
test_the_mounts_status_counts() {
    start_fake
    fake rate 600 600
    mount_fake
    local status=$MNT/.miosa/status
    is up field "$status" link
    has "${FAKE_URL%/api/v1}" field "$status" server
    is 600 field "$status" rate_limit
    expect_between "$(field "$status" rate_remaining)" 500 599
    is 1 field "$status" sandboxes
    named_terminal work
    start_command job 'sleep 300'
    eventually is 1 field "$status" commands
    is 1 field "$status" terminals
    expect_between "$(field "$status" requests)" 3 "$(($(fake count) + 1))"
    fake fault stall route=terminal_delete
    rmdir "$PTY"
    eventually is 1 field "$status" pending_cleanups
    fake clear
    eventually is 0 field "$status" pending_cleanups
    is 0 field "$status" terminals
    lacks "$FAKE_KEY" cat "$status"
}

test_an_unknown_rate_limit_is_left_out() {
    start_fake
    fake rate 0 60
    mount_fake
    lacks '^rate_' cat "$MNT/.miosa/status"
}

test_help_names_the_files_and_the_surprises() {
    mount_fake
    for topic in metrics pty/new resize screen reply exec/ 'keys Ctrl\+D' since/ until \
        read_timeout scrollback 'read -t' 'tail -f' 'socat -t 60' 'cp -a' automount '>>'; do
        has "$topic" cat "$MNT/.miosa/help"
    done
}

test_the_top_directory_cannot_be_changed() {
    mount_fake
    expect_refused EPERM mkdir "$MNT/new"
    expect_refused EPERM rmdir "$BOX"
    expect_refused EPERM mv "$BOX" "$MNT/other"
    requested 0 route=create,destroy
}
