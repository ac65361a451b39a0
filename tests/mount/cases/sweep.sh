# Every request of every operation, spoilt in every way. programs/sweep.py has the rules.
# backends of all: plain

sweep() {
    mount_fake timeout=60 lifecycle_timeout=60 linger=30
    MNT=$CASE/hasty mount_fake timeout=5 lifecycle_timeout=8 linger=30
    on_channel || fake set terminal=echo
    program sweep "$CASE/hasty" "$@"
}

test_samples_and_terminals() {
    sweep Sample Terminal TerminalWhileAsleep
}

test_commands() {
    sweep Command UploadedCommand Kill
}

test_the_browser() {
    sweep BrowserVerb BrowserRead
}

# backends: channel
test_opening_the_channel() {
    sweep ChannelCommand ChannelTerminal ChannelAnswer ChannelBrowserVerb Adopt Connect
}

# backends: channel
test_what_ssh_needs() {
    sweep Reverse PreparedTerminal
}

# backends: channel
test_files_over_the_channel() {
    sweep ChannelFetch ChannelAppend
}

# backends: channel
test_raising_timeouts() {
    sweep Keep KeepIdle
}

test_verbs() {
    sweep Pause Stop Resume Extend Destroy
}

test_reports() {
    sweep Usage Processes Listeners Previews Snapshots
}

test_previews_snapshots_and_settings() {
    sweep Publish Unpublish Snapshot Unsnapshot Restore Idle
}

test_listing() {
    sweep List
}

test_create_and_fork() {
    sweep Create Fork
}

test_a_fork_that_is_renamed() {
    start_fake
    fake set fork_name=ignored
    sweep RenamedFork
}

test_workspace() {
    sweep Fetch Store Append
}

test_workspace_names() {
    sweep HardLink ExclusiveCreate Fsync
}
