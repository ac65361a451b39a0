# The kernel caches the targets of links, and must never follow an outdated one.

# stat_often PATH: enough for the kernel to be granted leases.
stat_often() {
    python3 -c 'import os, sys
for _ in range(2000):
    os.stat(sys.argv[1])' "$1"
}

test_a_path_through_a_link_does_not_read_it_again() {
    mount_served "trace=$WORK/trace"
    in_guest 'mkdir -p a/b; touch a/b/c; ln -s /workspace/a link'
    stat_often "$WS/link/b/c"
    unmount
    expect_between "$(grep -c 'fuse .*op=readlink' trace)" 1 20 'links read'
}

test_each_of_many_callers_at_once_gets_a_terminal_of_its_own() {
    mount_fake
    is 2000 python3 -c 'import concurrent.futures, os, sys
with concurrent.futures.ThreadPoolExecutor(8) as pool:
    print(len(set(pool.map(os.readlink, [sys.argv[1]] * 2000))))' "$BOX/pty/new"
    target=$(readlink "$BOX/pty/new")
    expect_between "$(stat -c %s "$BOX/pty/new")" "${#target}" 4096 'its size'
}

test_an_id_leads_to_the_present_name() {
    mount_fake
    id=$(field "$BOX/status" id)
    is demo readlink "$MNT/$id"
    put "$BOX/ctl" 'rename renamed'
    is renamed readlink "$MNT/$id"
}

# backends: channel plain
test_a_link_that_the_guest_has_changed_shows_its_new_target() {
    mount_workspace fake
    echo one >"$GUEST/one"
    echo two >"$GUEST/two"
    for name in one two one two; do
        in_guest "ln -sfn $name link"
        is $name cat "$WS/link"
        is $name readlink "$WS/link"
        stat_often "$WS/link"
    done
}

test_a_moved_link_never_climbs_as_it_did_before() {
    mount_served
    in_guest 'echo right >f; mkdir -p a/b/c; cd a/b; ln -s /workspace/f c/link; cp -P c/link own'
    is right python3 - "$WS" <<'END'
import os, sys
top = sys.argv[1]
moves = ("a/b/c", "c", "/link"), ("a/b/own", "own", "")
for deep, shallow, link in moves * 20:
    for old, new in (deep, shallow), (shallow, deep):
        for _ in range(200):
            os.stat(f"{top}/{old}{link}")
        os.rename(f"{top}/{old}", f"{top}/{new}")
        path = f"{top}/{new}{link}"
        assert os.readlink(path).count("../") == f"{new}{link}".count("/"), os.readlink(path)
        assert os.lstat(path).st_size == len(os.readlink(path))
print(open(path).read(), end="")
END
}
