# Everything that a case may use. docs/testing.md lists it.
export WORK=$CASE/work       # scratch space, and the first working directory
export MNT=$CASE/mnt         # the mount point
export BOX=$MNT/demo         # the sandbox that both the fake and `local` start with
export STATE=$CASE/state     # state_dir
export KEY_FILE=$CASE/key    # holds the fake's key
export HARNESS=$CASE/harness # logs and records

# shellcheck source=tests/mount/lib/failure.sh
. "$TESTS/mount/lib/failure.sh"
# shellcheck source=tests/mount/lib/expect.sh
. "$TESTS/mount/lib/expect.sh"
# shellcheck source=tests/mount/lib/fake.sh
. "$TESTS/mount/lib/fake.sh"
# shellcheck source=tests/mount/lib/mounts.sh
. "$TESTS/mount/lib/mounts.sh"
# shellcheck source=tests/mount/lib/files.sh
. "$TESTS/mount/lib/files.sh"
# shellcheck source=tests/mount/lib/channel.sh
. "$TESTS/mount/lib/channel.sh"
# shellcheck source=tests/mount/lib/system.sh
. "$TESTS/mount/lib/system.sh"
# shellcheck source=tests/mount/lib/workspace.sh
. "$TESTS/mount/lib/workspace.sh"
# shellcheck source=tests/mount/lib/browser.sh
. "$TESTS/mount/lib/browser.sh"
# shellcheck source=tests/mount/lib/recipes.sh
. "$TESTS/mount/lib/recipes.sh"
# shellcheck source=tests/mount/lib/ports.sh
. "$TESTS/mount/lib/ports.sh"
# shellcheck source=tests/mount/lib/ssh.sh
. "$TESTS/mount/lib/ssh.sh"
