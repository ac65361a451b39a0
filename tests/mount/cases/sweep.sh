# Every request of every operation, spoilt in every way. programs/sweep.py has the rules.

sweep() {
    mount_fake timeout=60 lifecycle_timeout=60
    MNT=$CASE/hasty mount_fake timeout=5 lifecycle_timeout=8
    fake set terminal=echo
    program sweep "$CASE/hasty" "$@"
}

# time limit: 300
test_samples_and_terminals() {
    sweep Sample Terminal TerminalWhileAsleep
}

# time limit: 300
test_commands() {
    sweep Command UploadedCommand Kill
}

# time limit: 300
test_verbs() {
    sweep Pause Stop Resume Extend Destroy
}

# time limit: 300
test_listing() {
    sweep List
}

# time limit: 300
test_create_and_fork() {
    sweep Create Fork
}

# time limit: 300
test_workspace() {
    sweep Fetch Store Append
}
