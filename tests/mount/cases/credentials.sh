# Keys from the vendor's config files and from key files, through real mounts.

# save_config NAME: from standard input.
save_config() {
    install -D -m 600 /dev/stdin "$HOME/.miosa/$1"
}

mounts_demo() {
    mount_source miosa "$@"
    is demo ls "$MNT"
    unmount
}

test_a_login_with_either_cli_is_enough() {
    start_fake
    save_config config.json <<<"{\"api_key\": \"$FAKE_KEY\", \"endpoint\": \"${FAKE_URL%/api/v1}\"}"
    mounts_demo
    save_config config.json <<<"{\"api_key\": \"msk_u_old\", \"endpoint\": \"$FAKE_URL\"}"
    save_config config.toml <<<"api_key = '$FAKE_KEY'"$'\n'"api_url = '$FAKE_URL'"
    MIOSA_TENANT=tenant-7 mounts_demo
    requested 0 credential=other
    is tenant-7 jq -rs 'last.headers["X-MIOSA-Tenant"]' <(fake log)
    is '' cat "$HARNESS/mnt.log"
}

test_the_profile_is_the_option_the_variable_or_the_active_one() {
    start_fake
    save_config config.toml <<EOF
api_url = "$FAKE_URL"
api_key = "msk_u_default"
active_profile = "work"
[profiles.work]
api_key = "$FAKE_KEY"
[profiles.play]
api_key = "msk_u_play"
EOF
    mounts_demo
    MIOSA_PROFILE=play mounts_demo profile=work
    MIOSA_PROFILE=play refused_mount 'refused the key.*config.toml' miosa "$MNT"
    lacks msk_ cat said
    refused_mount '"wrok".*work, play' miosa "$MNT" -o profile=wrok
}

test_the_rest_of_a_config_may_be_any_toml() {
    start_fake
    save_config config.toml <<EOF
api_url = "$FAKE_URL"
api_key = """
$FAKE_KEY"""
greeting = "\U0001F44B"
[[seen]]
[seen.at]
day = 2026-01-02
[[seen]]
[seen.at]
day = 2026-01-03
EOF
    mounts_demo
}

test_a_configs_key_goes_to_no_other_server() {
    start_fake
    save_config config.toml <<<"api_key = '$FAKE_KEY'"$'\n'"api_url = 'https://localhost:1'"
    refused_mount 'is not sent to' "$FAKE_URL" "$MNT"
    MIOSA_BASE_URL=$FAKE_URL refused_mount 'is not sent to' miosa "$MNT"
    requested 0
}

test_a_new_key_is_taken_up_but_not_another_profile() {
    start_fake
    profiles() {
        printf '%s\n' "api_url = '$FAKE_URL'" "active_profile = '$1'" \
            "profiles.work.api_key = '$2'" "profiles.play.api_key = 'msk_u_play'"
    }
    profiles work "$FAKE_KEY" | save_config config.toml
    mount_source miosa
    fake key msk_u_renewed
    profiles play msk_u_renewed | save_config config.toml
    is 42 in_guest 'echo 42'
    lacks msk_u_play fake log
}

test_a_key_that_others_can_read_gets_a_warning() {
    start_fake
    chmod 644 "$KEY_FILE"
    mount_with miosafs "$FAKE_URL" "$MNT" -o "key_file=$KEY_FILE" 2>said
    is "miosafs: warning: other users can read $KEY_FILE; chmod 600 it" cat said
    test -d "$HOME/.local/state/miosafs"
}
