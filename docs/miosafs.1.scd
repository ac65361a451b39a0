miosafs(1)

# NAME

miosafs - mount MIOSA sandboxes as directories, and reach them with ssh

# SYNOPSIS

*miosafs* _SOURCE_ _MOUNTPOINT_ [*-f*] [*-d*] [*-o* _OPTION_,...]++
*mount -t fuse.miosafs* _SOURCE_ _MOUNTPOINT_ [*-o* _OPTION_,...]++
*miosafs attach* [*--escape=*_KEY_] _SANDBOX_[_/pty/NAME_]++
*miosafs run* [_FLAG_...] _SANDBOX_ _COMMAND_ [_ARGUMENT_...]++
*miosafs ssh-config*++
*miosafs top* [*--once*] [_MOUNT_]++
*miosafs check* [_SOURCE_] [*-o* _OPTION_,...] [*--yes*]++
*fusermount3 -u* _MOUNTPOINT_

# DESCRIPTION

*miosafs* mounts an account, with a directory for each sandbox. *miosafs*(7)
describes the files. *attach*, *run*, *top* and ssh work through such a mount; see
their sections below.

The command returns once the key is checked and the mount answers. Otherwise it
prints one line with the cause and the cure, and mounts nothing. It does not
wait for a network that is down; once mounted, it recovers from outages.

Unmounting, SIGTERM, SIGINT and SIGHUP end all terminals and commands that are not
kept, which may take five times *timeout*. A second SIGINT cuts that short.
The next mount with the same *state_dir* ends what is left, also after a crash.

# SOURCES

*miosa* (also *none*, *miosafs*)
	The account that CREDENTIALS finds.

_URL_
	That server, with or without _/api/v1_. Plain http is for loopback only.

*local*
	Sandboxes on this machine, with no account. It runs *miosafs-local*, which
	must be in the same directory as *miosafs*, and needs *bwrap*(1). One local
	mount uses a *state_dir* at a time.

# OPTIONS

*-f*
	Stay in the foreground and log to standard error. In the background the log
	goes to syslog, as _miosafs_ in the facility _daemon_.

*-d*
	The same, and log every request of the kernel.

*-h*, *--help*, *-V*, *--version*
	Show a summary, or the version.

The rest follow *-o*. Seconds may have a fraction, and go up to 3600. A path may
begin with _~/_, the owner's home, and may not be inside the mount point. Write a
comma in a value as _\\,_ or put the value in double quotes.

*key_file=*_PATH_, *profile=*_NAME_
	See CREDENTIALS. The key itself is never an option, as *ps*(1) would show it.

*ca_file=*_PATH_
	Trust the certificates in this PEM file instead of the system's.

*state_dir=*_PATH_
	Holds each sandbox's _env_, commands' output, up to 1 GiB of cached files, the list of
	kept work, the timeouts to restore after it, and local sandboxes.
	The default is _$XDG_STATE_HOME/miosafs_, or else _~/.local/state/miosafs_.

*timeout=*_SECONDS_
	The time for one call to the service; default 15. A file transfer times out
	only when it makes no progress for this long.

*lifecycle_timeout=*_SECONDS_
	The time for a verb that the service carries out; default 180.

*read_timeout=*_SECONDS_
	A read that has been blocked for this long fails with ETIMEDOUT; by default none
	does. It is for tools that cannot interrupt a read. It also ends a read-only open
	that waits for a file's content, as that of _result_ does, so make it longer than
	their *deadline*. *run* and *attach* go on waiting.

*keepalive=*_SECONDS_
	The time between pings on a terminal's connection; default 20.

*channel=auto*|*require*|*off*
	Whether to run *miosafs-guest* in sandboxes; see THE CHANNEL in *miosafs*(7).
	Where it cannot run, *auto*, the default, takes the plain path, and *require*
	fails with ENOTSUP. *off* installs nothing in any guest.

*reconnect=*_SECONDS_
	How long a broken channel is tried again, counting only time that this machine
	is awake; default 120, at most 86400. 0 fails at once.

*linger=*_SECONDS_
	How long an unused channel stays open, so that the next command or file call
	need not connect; default 300. It keeps no sandbox awake, but takes one of the
	organization's terminals, which it gives up only to this mount's own work.

*write_behind*
	Changes to a guest's files return at once, and reach it in order. A failure
	shows at the next *fsync*, as by *sync* _DIRECTORY_, or the next command; the
	data is kept in *state_dir*. So is a journal, from which the next mount
	delivers what a killed one has left. A sandbox's _ctl_ can switch it. It is
	ignored on the plain path.

*in_place*
	Names the default: writes go into the guest's own file, and keep its inode.

*metrics_ttl=*_SECONDS_
	How long readers of _metrics_ share a sample; default 1, and may be 0.

*scrollback=*_BYTES_
	Output kept for each terminal, from 1K to 1G; default 1M.

*probe_all*
	Reading _.miosa/metrics.prom_ samples the running sandboxes. A scraper then
	keeps them awake, and billed.

*watch_all*
	Every running sandbox feeds its metrics, which keeps none awake; see WATCHING in
	*miosafs*(7). It overrides *probe_all*.

*trace=*_PATH_
	Append a line to this file for each request and each change of state; see TRACE.

*uid=*_USER_, *gid=*_GROUP_, *allow_other*, *allow_root*
	See OWNERS.

*ro*
	Refuse every change, and so all terminals and commands.

*auto_unmount*, *default_permissions*, *fsname=*, *max_read=*, *context=* and its kin,
*noexec*, *noatime*, *sync* and *dirsync* go to libfuse. The other options that
*mount*(8) and fstab pass along are accepted, but the mount is always *nosuid*
and *nodev*. An unknown option is an error.

# CREDENTIALS

The key is the first of:

. The file in *key_file=*. It holds the key alone, or is a .env file with a line
  _MIOSA_API_KEY=KEY_.
. *MIOSA_API_KEY*.
. _~/.miosa/config.toml_, where the miosa CLI saves a login. The profile is
  *profile=*, *MIOSA_PROFILE*, the file's _active_profile_, or _default_.
. _~/.miosa/config.json_, from the older CLI.

The server is the first of: a _URL_ as the source, *MIOSA_BASE_URL*,
*MIOSA_ENDPOINT*, the config file's, and the MIOSA service. A config file's key
goes only to that file's own server.

These files are UTF-8, of at most 64 KiB, and _config.toml_ may hold any TOML 1.0.
One that other users can read gets a
warning. A new key in the same file and profile is taken up without a remount.

# OWNERS

A mount belongs to the user who mounts it. Root names another owner with *uid=*,
by name or number. The default is *SUDO_UID*, so *sudo mount* makes a mount of
your own; *uid=0* keeps it root's. *gid=* sets the group that the files show.

For another owner, *miosafs* uses that user's home and does everything as that
user, but for the mount call itself, after which it gives up root for good. The
owner must be able to reach the mount point. As with any mount by root, put it
where the owner cannot swap it for a link: in _/mnt_, not in their home.

A *key_file* that the owner cannot read is read by root, once, and its path may
then hold no symbolic link.

With *allow_other*, which another owner implies, other users can list the
sandboxes and read _.miosa/metrics.prom_, and nothing else. *allow_root* lets in
root alone. An ordinary user needs _user_allow_other_ in _/etc/fuse.conf_ for
either.

# MOUNTING AT BOOT OR LOGIN

In _/etc/fstab_:

```
miosa /mnt/miosa fuse.miosafs key_file=/etc/miosa.key,uid=1000,_netdev,nofail,x-systemd.automount 0 0
```

Do not add _x-systemd.idle-timeout_ if you use named terminals or commands: they
end with the mount. *mount*(8) finds *miosafs* in _/usr/bin_ and _/usr/local/bin_
only.

Without root, this mounts your account on _~/miosa_ at each login:

```
systemctl --user enable --now miosafs
```

To change that, run *systemctl --user edit miosafs* and set *SOURCE*,
*MOUNTPOINT* or *OPTIONS*, or any variable below:

```
[Service]
Environment=SOURCE=local MOUNTPOINT=%h/boxes
```

# CHECK

*miosafs check* tries each thing that a mount assumes of this machine and of
_SOURCE_ (default *miosa*), with the mount's own code and options. It first looks
at _/dev/fuse_, *fusermount3*, the key and *state_dir*, and whether a *miosafs-guest*
for the service's x86-64 sandboxes is installed. Then it says what it will make and
about what that costs, and asks, unless *--yes* is given.

It makes one small sandbox with a timeout of 120 seconds, uses it for about a
minute, and destroys it, also after Ctrl-C; a second Ctrl-C leaves at once. For a few
seconds there is a fork of it too, which shows whether a copy holds its source's
processes. It touches no other sandbox, and does not try *restore*. It also says whether
the guest has *agent-browser*, and which version. Each line begins
with one of these, and the last two give the round trip and the transfer rate:

[[ _ok_
:< It is as the mount assumes
|  _differs_
:  It is not, and the line says how the mount copes
|  _failed_
:  The line says what will not work, or what would be billed
|  _skipped_
:  It could not be tried

It exits with 1 if a line failed or you declined, 2 for a wrong command line, 128 plus
the signal that ended it, and else with 0. The output has no key, token,
URL query or other sandbox's name, so it can go into a bug report.

# NAMING A SANDBOX

For *attach* and *run*, _SANDBOX_ is a name, an id or a path. It is a path if it has a
slash, or is *.* or *..* alone. A path may lead into the sandbox's _workspace/_ or _rootfs/_,
and the work then starts in that directory: *miosafs run . make*.

A name or an id is looked for in the mount that *MIOSAFS_MOUNT* names. Without that variable,
exactly one of your mounts must have it. If your working directory is the top of a mount, that
mount is tried first.

# ATTACH

*miosafs attach* joins your terminal to one in a sandbox, through the mounted
files. _SANDBOX_, or its _pty/new_, gives a fresh terminal. _SANDBOX/pty/NAME_ gives that
terminal, which is made if it is missing. The window's size is followed.

Ctrl-] leaves, also where a program has asked your terminal for another encoding
of its keys, but not inside a bracketed paste. The modes that programs have set
are undone then, and while *attach* is suspended. *--escape=*_KEY_ picks another
key to leave with, such as _Ctrl+B_. It must be one with Ctrl, or _none_.

Leaving, by that key or by a signal, lets an existing terminal run on. It ends a
fresh one only if its shell is known to be in the foreground, which needs the
channel. Otherwise *attach* writes *stay* to its _ctl_, and prints the commands
that come back to it and that end it. If standard input is no terminal, a fresh one
always ends.

The scrollback is shown first, in the modes that were in force at its start, and
without the questions that programs asked in it, which your terminal would answer
again. If neither standard input nor standard
output is a terminal, it is passed on unchanged.

When piped input ends, a fresh terminal gets Ctrl-D whenever it falls quiet.

# RUN

*miosafs run* runs a command in a sandbox's _/workspace_, with its _env_ and no
terminal. Arguments arrive as they are, up to 64 KiB in all.
Input, both outputs and the exit status pass through, with no cap on their size.

```
miosafs run box make test
tar -c src | miosafs run box tar -x
rsync -a -e 'miosafs run -c' src/ box:src
GIT_SSH_COMMAND='miosafs run -c' git clone box:repo
```

Flags go before _SANDBOX_.

*-c*
	Join the words with spaces into one line for *sh*, as *ssh*(1) does.

*-n*
	Give the command no input, and leave standard input unread.

*-C* _DIR_
	Run it in that directory of the guest. A relative _DIR_ is taken from the directory
	in which the command would otherwise run. If it cannot be entered, the status is 125.

*-e* _NAME_*=*_VALUE_
	Give it that variable, of up to about 4000 bytes. The flag may be repeated.

*-t*
	Run it in a terminal, which is joined to yours as by *attach*, but has no key to
	leave with. A signal to *run* hangs the terminal up. It cannot be combined with *-d* or
	*--timeout*.

*-d* _NAME_
	Start it as the kept command _exec/NAME_, with no input, and return once it has
	started. Its output and status are in that directory until you remove it. It needs
	the channel, and raises the sandbox's timeouts: see KEPT WORK in *miosafs*(7).

*--timeout=*_SECONDS_
	Kill it after that time. The default is 86400, which is also the most. With *-d* it
	is 3600, as the sandbox may stay awake and billed for that long.

*--no-wake*
	If the sandbox sleeps, run nothing and exit with 125.

*--input-timeout=*_SECONDS_
	Without the channel, how long input may be silent; default 30.

*-l* _USER_, _USER_*@*_SANDBOX_
	Accepted for rsync and git, and ignored: a sandbox has one user.

SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1 and SIGUSR2 go to the command's process
group. Before the command has started, they cancel it. The first four kill it and
end *run* if the output is stuck 3 seconds later, or if an earlier signal has been
on its way for 2. When the reader of an output has gone, the command gets SIGPIPE,
and is killed 3 seconds later.

If the command leaves background processes that have its output open, *run* passes
on what they print, until they close it or are silent for 3 seconds. They then live on,
and a line on standard error says that the rest of their output is dropped. A signal
goes to them too, and ends that wait. The exit status is still the command's own.

Without the channel, the command starts only when its input has ended. That may
be up to 1 GiB, and a terminal gives none. Input that is silent gets a warning
after 2 seconds, and fails at *--input-timeout* with nothing run. So rsync and git
need the channel.

Without *-t* or *-d*, each run has a directory _exec/run-NAMESPACE-PID_ while it
lasts. If *run* is killed, the mount removes that and ends the command.

# SSH

```
miosafs ssh-config >> ~/.ssh/config
ssh box.miosa
scp -r src box.miosa:
rsync -a src/ box.miosa:src
git clone box.miosa:repo
```

*miosafs ssh-config* prints a block for *ssh_config*(5). With it, whatever speaks ssh reaches a
mounted sandbox as _NAME_*.miosa*, where _NAME_ is a name or an id as in NAMING A SANDBOX. The
user's name is ignored. Put the block above any *Host \** that sets *ProxyCommand*, *ProxyJump* or
*UserKnownHostsFile*.

The block's *ProxyCommand* is *miosafs-ssh*, an ssh server that runs on this machine for one
connection. It uses only the mount's files, so it needs no key, no open port and no sshd in
the guest, and its sessions survive a broken link. Its host key is in
_$XDG_STATE_HOME/miosafs/ssh_, or else _~/.local/state/miosafs/ssh_.

Connecting wakes no sandbox, and keepalives do not keep one awake. Starting a session (a
command, a terminal or sftp) wakes it.

Commands
	They run through the guest user's shell, in _/workspace_ and with the sandbox's
	_env_. Variables that the client sends override those. Signals that the client sends
	are passed on as by *run*. A command that dies of any other signal has the status 128 plus
	that signal's number.

	A session ends when its outputs have closed, or after 24 hours. So start a server as
	*nohup* _SERVER_ *>log 2>&1 &*. If the client goes away, its command is killed 3 seconds
	later. A command that has not started yet still starts, and gets those 3 seconds.

Terminals
	They have the client's size and *TERM*. Without a command, a terminal runs the same
	login shell as one in _pty/_; see TERMINALS in *miosafs*(7).

*sftp*, and so *scp* and *sshfs*
	Paths are the guest's. Relative ones begin at _/workspace_, and so do those that *scp*
	takes with _~/_. Files show as they do in the mount: they all appear to be yours, a change
	to another owner is refused, and setuid bits are hidden. A link that climbs out of the workspace
	shows an absolute target. If the sandbox falls asleep during a session, requests fail and do not
	wake it.

*-L*, *-D*, *-W*
	The guest connects, to any host that it can reach. That wakes no sandbox.

*-R*, *-A*
	Each is a *reverse* that ends with its ssh; see PORTS in *miosafs*(7). The guest listens
	only on its loopback, whatever address is asked for.

X11 is not forwarded, and *-L* and *-R* take no Unix socket in the guest.

Without the channel, a command starts only when its input has ended, as with *run*: so give
ssh the flag *-n*, or *-t*. sftp then reaches only _/workspace_, and nothing is forwarded.

The tests use OpenSSH's *ssh*, *scp* and *sftp*, rsync, git, sshfs, Ansible and paramiko.

# TOP

*miosafs top* shows a mount's sandboxes on one screen, through the mounted files:
state, health, CPU, memory, disk, time left and cost, under the account's totals.
A figure that is not known shows as *-*, and a mount with no costs shows none.
Without _MOUNT_ it takes that of *MIOSAFS_MOUNT*, the one that holds the working
directory, or your only one.

[[ Up, Down, *k*, *j*
:< Select a sandbox; PgUp, PgDn, Home (*g*) and End (*G*) go further
|  *N*, *S*, *H*
:  Sort by name, state or health; the same key again reverses
|  *C*, *M*, *D*, *T*, *$*
:  Sort by CPU, memory, disk, time left or cost
|  Left, Right, *<*, *>*, *I*
:  Sort by the next column; reverse the order
|  */*
:  Filter by a part of the name. Enter keeps the filter, and Esc clears it
|  Enter, *a*
:  Attach a fresh terminal, as in ATTACH; it asks before waking a sandbox
|  *p*, *r*
:  Pause, after asking; resume
|  *?*, *q*
:  Show the keys; quit

The selected sandbox's history, of up to a minute, is below the table. A wide
window has one in each row, and a narrow one loses the bars and then columns.
Colour follows *TERM* and *NO_COLOR*, and outside a UTF-8 locale all is ASCII.

*top* wakes no sandbox and keeps none awake. Unless the mount has *watch_all*, it
holds _watch/metrics_ open for each running sandbox, the visible ones first.
Starting such a feed counts as activity once, and costs nothing after that. Feeds
need the channel, and keep the mount busy: quit *top* before you unmount.

A sandbox's cost takes a request. It is read for the visible rows, or for all while
they are sorted by cost: two a second, and each once a minute or when its state
changes. _.miosa/usage_ is read every 30 seconds, and _.miosa/sandboxes_ each second.

*--once*
	Print the table as text, after waiting up to 4 seconds for figures. Only the
	first 50 rows get a cost. This is the default unless standard input and output
	are terminals. The layout may change; scripts should read _.miosa/sandboxes_.

*top* shows up to 16384 sandboxes, from a table of up to 4 MiB. It holds up to 4096
feeds, has up to 32 pauses and resumes under way, and takes a filter of 64 bytes.
It exits with 1 if it finds no mount or loses it, and with 2 for a wrong command line.

# TRACE

With *trace=*_PATH_, the mount writes a line for each request and each change of state.
A line has the time, an event, and _key=value_ pairs. It holds sandboxes' ids, but no
key, token, file name, command or output, and there is no line for a keystroke. Times in
_ms_ count from the start of the attempt, socket or wait; *-* means none. Later releases
may add events, keys and values. The file is never rotated.

```
2026-12-27T10:00:00.041Z request call=7 method=GET path=/sandboxes status=200 error=- ms=41 request_id=req-3
```

Numbers join the lines of one piece of work. To follow a command or a terminal, search for
its _job_. To follow a file, search for its _node_, and then for the _io_ of its calls.

## The service

_sending_, _request_, _unsent_
	An attempt of a _call_ leaves, has ended, or has ended without leaving.

_retry_, _failed_
	A call is repeated after _in_ms_, or has ended with an _error_.

_waiting_, _waited_, _waking_
	A call queues for the rate budget, and gets its turn; a sandbox is resumed
	for a terminal or a command.

_socket_
	The _state_ of a WebSocket to one of the service's terminals: _connecting_, _waiting_,
	_retrying_, _upgraded_, _open_ or _ended_.

_link_
	An outage begins or ends.

_sandbox_
	The mount has learnt that a sandbox is in a new _phase_, such as _paused_.

_verb_
	A verb that the service carries out, such as *pause*. Its _state_ goes from _queued_ by way
	of _preparing_, _sent_ and _verifying_ to _ended_. It is _blocked_ or _changing_ while the
	sandbox is between two states.

_timeouts_
	The mount raises or restores a sandbox's timeouts for kept commands.

## The kernel

_fuse_, _reply_, _interrupt_
	The kernel's request with that _id_, the reply to it, and a signal to its caller. In a
	workspace each request has a line, with the numbers of its _node_ (a name) and _handle_
	(an open file). Elsewhere only opens, closes, *mkdir*, *rmdir*, refused writes and
	interrupted calls have one, with the _file_'s fixed name, such as _cmd_.

_ctl_
	A line that was written to a _ctl_, with its _verb_ but no arguments. Its _state_ is
	_running_, and then _done_, _failed_, or _abandoned_ if the writer has left. Any earlier
	state names what it waits for. *keys* has a line only if it fails.

_browser_
	A read or a write of a _file_ in _browser/_. It is _queued_, _running_, and then _done_ or
	_failed_; or _abandoned_ before its turn. Each run is also a _session_.

## Terminals and commands

_session_
	A terminal or one run of a command, with the _state_ that its _status_ shows. Its last
	line has _exit_code_, _bytes_in_ and _bytes_out_. A step within a state is an _event_:
	_gate_ (the sandbox is known to run), _env_, _launched_ with its _backend_,
	_first_output_, _input_closed_, _kill_, _signal_, _timeout_, _hangup_, _keep_, _detached_,
	_attached_ and so on. After _relaunch_ it goes on as _next_job_.

_job_
	The same work as its _backend_ sees it, which is _channel_ or _plain_. Its _state_ is
	_queued_, _starting_, _running_, perhaps _killing_, then _ended_ and _closed_. Kept work is
	_recalled_, _attaching_ and _catching_up_, and a job that the guest no longer has is _gone_.
	The channel's own terminal, its file servers and the mount's scripts are jobs too.

_cleanup_
	Something that must not be left in a sandbox or on the service. It is _in_use_, then
	_removing_ for each attempt, _waiting_ or _asleep_ between attempts, and at last _gone_ or
	_left_ to the next mount.

## The channel

_channel_
	A sandbox's _state_: _opening_, _installing_, _open_, _reconnecting_ or _closed_. While it does
	not try to connect, it is _asleep_ with its sandbox, or _idle_ so as not to keep that awake.

_channel_event_
	The cause of the next state, such as _hello_, _break_ or _unused_.

_bridge_, _query_, _ping_
	A step of starting *miosafs-guest*; a request to close a job or to search for kept work;
	input that keeps the sandbox awake for a command, or tests the connection.

_receipts_
	The mount is _measuring_ the link for a terminal that floods. That is input, for a few seconds.

_silence_
	An answer from the guest is overdue. The mount has _pinged_ the service, is _comparing_ with
	a new connection, which has _outrun_ the old one; or is _listening_ again.

_connection_, _forward_, _reverse_, _feed_, _probe_
	The _state_ of a connection, a forwarded port, a reverse, a feed, and the taking of a sample.

## Workspaces

_cached_
	A request was answered without the guest.

_cache_
	It is _dropping_ one of its files in *state_dir*, for lack of room.

_handle_
	An open file is _deferred_, _opening_, _open_, _lost_ or _closed_.

_buffer_, _batch_
	A write or another _step_ joins a batch of writes. The batch is _buffered_, _flushing_,
	_queued_, _sent_, and then _stored_, _failed_ or _incomplete_.

_file_call_
	A call on a guest's files is _started_ on a _backend_, is _sent_, or waits for something.

_file_
	That call has been answered: its _op_, whether it was made under *write_behind*
	(_behind_), and any _error_.

_report_
	The guest has reported a change, which the mount's cache has taken in.

_journal_, _unsaved_
	A change of *write_behind* is _added_ to the journal and has _ended_, or the journal's own
	_state_ changes; data that could not be stored has been _kept_ on this machine.

## The mount

_mount_
	It is _closing_, or has _stopped_.

_lost_
	The file was too slow for that many _lines_: 10000 can wait for it.

# ENVIRONMENT

*sudo*(8) and systemd pass on none of these by default.

*MIOSA_API_KEY*, *MIOSA_PROFILE*, *MIOSA_BASE_URL*, *MIOSA_ENDPOINT*
	See CREDENTIALS.

*MIOSAFS_MOUNT*
	The mount for *attach*, *run*, *top* and ssh; see NAMING A SANDBOX.

*MIOSA_TENANT*
	The tenant to act for, sent with every call.

*https_proxy*, *HTTPS_PROXY*, *all_proxy*, *ALL_PROXY*
	The first that is set names an HTTP proxy, for calls and terminals alike,
	as [http://][_USER_:_PASSWORD_@]_HOST_[:_PORT_], on port 1080 by default.
	SOCKS and https:// proxies are refused. Plain http never goes through a proxy.

*no_proxy*, *NO_PROXY*
	Domains, addresses and networks such as 10.0.0.0/8 to reach directly,
	separated by commas; or \* for all.

# EXIT STATUS

0 when mounted, or with *-f* when unmounted; 1 if mounting failed; 2 for a wrong
command line. *attach* returns the shell's status, 0 after the key that leaves, or
255 if it failed.

*run* returns the command's status, or 128 plus the signal that ended it. With a
line on standard error, 124 means a timeout, 125 that the command did not start,
and 255 that it was lost or that *run* itself failed, also for a wrong command line.

# CAVEATS

A daemon that is killed outright leaves a mount that answers "Transport endpoint
is not connected". Clear it with *fusermount3 -uz*, or mount with *auto_unmount*.

The daemon unmounts only its own mount. If another filesystem covers it when the
daemon ends, it stays beneath as a dead mount: unmount the other, then use
*fusermount3 -uz*.

The protocol follows the vendor's public documents and clients. It has not been
run against the live service.

# SEE ALSO

*miosafs*(7), *fusermount3*(1), *ssh_config*(5), *fstab*(5), *mount.fuse3*(8)
