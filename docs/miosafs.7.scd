miosafs(7)

# NAME

miosafs - the files of a mounted MIOSA account

# DESCRIPTION

```
.miosa/          help status errors ctl metrics.prom sandboxes usage
  watch/         events
SANDBOX/         metrics metrics.json env status status.json errors ctl
                 usage processes ports reverses snapshots
  watch/         metrics events
  pty/           new resize
    N/, NAME/    data resize status wait ctl result since/OFFSET
                 screen reply log modes
  exec/
    NAME/        cmd stdin result since/OFFSET stdout stderr status wait ctl log
  tcp/           PORT HOST:PORT
  browser/       status ctl page url text screenshot.png console eval
  workspace/     the guest's /workspace
  rootfs/        the guest's /
```

Each directory at the top is a sandbox: a Linux machine that the MIOSA *service*
runs for you. The inside of a sandbox is its *guest*. Options of the mount, such as
*state_dir* and *reconnect*, are in *miosafs*(1), and so is the source *local*, which
runs sandboxes on this machine. For a quick start, read _.miosa/help_.

A sandbox is billed while it runs. It falls asleep when its timeout has passed with
no *activity*; that countdown is its idle timer. Then a *persistent* sandbox stops and
keeps its disk, and any other is destroyed. To *wake* a sleeping sandbox is to resume it.

Looking around is therefore made safe. No read wakes a sandbox, and *ls -lR*, *find* and
*du* run nothing in it. GNU *grep -r* ends by itself and starts no terminal. Reading
_metrics_, _browser/_, _workspace/_ or _rootfs/_ is activity for a running sandbox, and resets
its idle timer. Watching it does not; see WATCHING.

When a call fails, the last line of _errors_ says why. That file also gets *notes*:
advice about something that did not fail.

Names, formats and errno values stay as they are in later releases. Keys may be
added to a file.

## Kinds of file

*Snapshots*: _metrics\*_, _status\*_, _errors_, _help_, _result_, _since/\*_, _screen_, _reply_, _log_, _modes_, _wait_, _usage_, tables, _browser/\*_
	A snapshot file is read like an ordinary one. Its content is fixed when it is
	opened, and a second read from offset 0 gets a new content. (It has nothing to do
	with the verb *snapshot*, which saves a sandbox.)

	Most are lines of _key value_, with times in RFC 3339 UTC and sizes in bytes. A key
	whose value is not known is left out. A table has a header line, tabs between its
	columns, and *-* for a value that is not known.

	*fstat*(2) of an open file gives its exact size. So does *stat*(2), unless only an open
	can know the size: then it shows 4096, or 65536 for _result_ and _since/_, and 49152 for _page_.
	Only the _result_ of a command that has ended has its true size.
	A tool that trusts that size and reads backwards from it, as *tail* may, still gets
	the true end of the file. If the file is longer and the tool gets as far back as
	offset 0, it gets EOVERFLOW, since that is not the true start.

*Control files*: _env_, _resize_, _ctl_, _cmd_
	They read as snapshots. Bad input fails the *write*(2), so a shell sees it.
	Changing their mode, owner or times has no effect.

	Two errors come too late for the *write*(2). In _env_, a quote that is still open, or
	a last line with no newline, could be completed by more text, so only the *close*(2)
	can fail for those. *cp* and *tee* report that, but a shell's *echo* and *printf* do
	not: nothing is stored, and only _errors_ says so. And the script in _cmd_ runs at the
	close, so read _wait_ and _status_ to learn how that went.

*Streams*: _data_, _stdout_, _stderr_, _tcp/\*_, _watch/\*_
	They block as pipes do, and follow O_NONBLOCK and *poll*(2). Each open has its own
	position. If _stdout_ or _stderr_ is opened after the command has ended, it is an
	ordinary file that can seek.

	Some readers, such as Node.js, read no further than a file's size. So while more
	output may come, a stream shows a size that is too large: the next whole page beyond
	its output, and 16 MiB more once it is open. Such a reader gets at least all that is
	there, but Node.js then stops. To get everything, read _wait_ first, or use _result_
	and _log_, which always end. After a terminal's end, the size of _data_ is its length
	rounded up to whole pages.

A _ctl_ takes commands, called *verbs*, one to a line. Reading it lists its verbs.
Comments begin with *#*. Each write must hold whole lines, of under 4096 bytes in all.
All its lines are checked before the first one runs, and a failure stops the rest.

## Writing by rename

Editors, *sed -i* and many agents' tools write a new file and rename it onto the old
one. That works here. A new file beside a writable one is a *temporary*, held in
memory, and renaming it onto the writable file writes its content there.

The rename fails for any reason that the mount can know without the service: bad
input, a name that is taken, a command that still runs, or a known outage. The
temporary then stays. GNU *mv* words EINVAL as "cannot move to a subdirectory of itself";
_errors_ has the true cause.

A verb that needs the service runs after the rename has returned. If it fails, _errors_
gets a line. The same line is _last_error_ in the _status_ beside that _ctl_ and in
_.miosa/status_, until the next verb.

A temporary that is still there after 10 seconds gets a note in _errors_, as its name
may be a misspelling. The mount's own files cannot be renamed or removed, so
*sed -i.bak* fails. So does *mv* from another filesystem: use *cp*.

## Signals

A signal ends any blocked call, with two exceptions. A call that has a deadline goes on
waiting after SIGCHLD, SIGWINCH, SIGURG and SIGCONT. In _workspace/_ and _rootfs/_, such a
call also goes on after the process was stopped, and after any signal that the process
handles, other than SIGINT, SIGTERM, SIGHUP and SIGQUIT.

For a tool that cannot send a signal, mount with the option *read_timeout*. A read that has
been blocked for that long then gives ETIMEDOUT, and takes no bytes.

# SANDBOXES

A sandbox's directory has the sandbox's name. The full id leads there too, as a link
that is not listed. *mkdir*, *rmdir* and *mv* are refused at the top of the mount; use
the verbs below.

Some names cannot be used as they are. Sandboxes that share a name each become
_NAME~ID8_, where _ID8_ is the first 8 characters of the id. The directory is called
just _ID8_ if the name is missing, is over 200 bytes, begins with *.* or *-*, or holds a
slash or a control character.

Changes by other clients appear within 5 seconds. A destroyed sandbox leaves the
listing, but its files can be opened for another minute.

One exception to the 5 seconds saves a round trip. If another client renames a sandbox
whose channel is open (see THE CHANNEL), its old name may work one more time, within
*linger* and 30 seconds of when it was last listed. *destroy* never accepts such an old name.

_status_
	_id_, _name_, _state_, _ready_, _size_, _cpu_count_, _memory_bytes_,
	_disk_bytes_, _template_, _runtime_, _persistent_, _always_on_,
	_timeout_sec_, _idle_timeout_sec_, _timeout_remaining_sec_, _created_at_,
	_channel_ and _channel_reason_ (see THE CHANNEL), _write_behind_, _last_error_.
	An open with O_NONBLOCK, while the channel is open, gives what the mount already
	knows and does not ask the service.

_status.json_
	The service's own object.

_.miosa/status_
	_version_, _server_, _link_ (the network path to the service: _up_, _down_ with a
	_reason_, or _key_refused_),
	_rate_limit_, _rate_remaining_, the counts _requests_, _sandboxes_,
	_terminals_, _commands_, _feeds_ and _pending_cleanups_, _watch_all_ (0 or 1),
	and _last_error_.

## Verbs

A write returns when the verb is done, and its result is listed and ready for use.
Asking for the state that a sandbox is already in succeeds.

Interrupting a write does not take back a request that was sent to the service. *pause*,
*stop* and *resume* wait up to 3 seconds for an earlier one on the same sandbox, so as to
keep their order. Unmounting waits for a *pause*, *stop* or *destroy* that is under way.

In _.miosa/ctl_:

*create* _NAME_ [*size=*_SIZE_] [*template=*_ID_] [*timeout=*_SECONDS_] [*persistent=0*]
	Make a sandbox. _NAME_ has letters, digits and *-\_.+@:*, and no leading dot or dash.
	Even if the mount has to repeat its request, only one sandbox is made.

In a sandbox's _ctl_:

*pause*, *stop*, *resume*
	Both *pause* and *stop* end the billing for time. Only *pause* keeps the
	processes, and the service keeps them for 30 minutes. On a sandbox that is
	not persistent they would discard the disk, and give EINVAL.

*write_behind* *0*|*1*
	With 1, changes to this sandbox's files return at once; see WORKSPACE. With 0,
	each change waits for the guest again. Writing 0 first waits for the changes that
	are under way, and fails if one of them has failed.

*extend* _SECONDS_
	Replace the sandbox's timeout; 1 to 86400.

*fork* _NAME_
	Copy a running sandbox, and its _env_. As with *create*, there is only one copy.

	A copy holds the whole disk, with any secrets on it. The same goes for a snapshot.
	On *local*, a copy holds only files.

	The service may copy the memory too; *miosafs check* finds out whether it does. If
	so, the copy has the source's processes, and the values from _env_ that they have. A
	command may then run in both sandboxes for a moment, until the mount ends it in the
	copy. Background daemons go on in both. A note in _errors_ says so each time.

*rename* _NAME_
	Give it another name. Open terminals, commands, forwards and _env_ stay as they are.

*always_on* *0*|*1*, *idle* _SECONDS_
	With *always_on 1* it never times out, and _errors_ notes the monthly cost if the
	rate is known. *idle* sets the idle timeout; 0 for none.

*snapshot* [_NAME_], *unsnapshot* _NAME_
	*snapshot* saves a running sandbox's state, which is all that a *fork* would copy. The
	default name is the time in UTC, and a name that is taken gives EEXIST. The snapshot
	stays until you destroy the sandbox, or delete it with *unsnapshot* and its name or id.
	The file _snapshots_ is a table: _name_, _id_, _state_, _created_at_, _expires_at_.

	A *snapshot* that failed or was interrupted may have been made all the same. So if you
	repeat that line, the mount takes up the earlier snapshot and makes no second one, and
	says so in a note. It does that for 5 minutes, or for 10 seconds once the earlier
	snapshot is known to be ready.

*restore* _SNAPSHOT_ _NAME_
	Make one new sandbox from a snapshot, with this one's present _env_. This one
	stays as it is, and need not run.

*forward*, *unforward*, *reverse*, *unreverse*, *publish*, *unpublish*
	See PORTS.

*destroy* _NAME_
	Delete it and its data. _NAME_ must be its own directory name or id. The write
	succeeds, and _env_ is deleted, only once the service has confirmed it.

	Its snapshots go too, so *restore* what you need first. The service deletes them 24
	hours later, but the mount cannot reach them meanwhile. If there may be any,
	_.miosa/errors_ has a note. On *local* they go at once.

*pty* _NAME_, *exec* _NAME_
	The same as *mkdir* in _pty/_ or _exec/_.

*adopt*
	List the work that another machine kept; see KEPT WORK.

# THE CHANNEL

The *channel* is one connection to a sandbox that carries all its terminals, commands,
files, ports and feeds of metrics. At the first use of any of these, the mount opens one
of the service's terminals and starts the program *miosafs-guest* in it. The channel
closes five minutes after the last use has ended (the option *linger*), or 30 seconds
after it where a sandbox can have only one terminal. A *reverse* keeps it open.

Of the work on it, only the start of a terminal or a command, or the opening of a web page,
wakes a sandbox; reconnecting does not. Neither an unused channel nor an idle terminal on it
keeps the sandbox awake.

If the connection breaks, the mount connects again, and nothing is lost or repeated.
Meanwhile reads and writes wait. In a terminal's or command's _status_, _state_ stays
_running_ and _link_ reads _reconnecting_. If the break lasts longer than the option
*reconnect* allows, the reads and writes give ECONNRESET.

_channel_ in the sandbox's _status_ is _closed_, _opening_, _open_, _reconnecting_,
_off_ or _unavailable_.

## The plain path

Without the channel, the mount takes the *plain path*: it makes a separate request to
the service for each thing, and a break ends whatever is under way. What needs the channel
then gives ENOTSUP.

The mount does so if it has the option *channel=off*, and for a sandbox whose channel is
_unavailable_. That means that *miosafs-guest* cannot run there, or that the service's
terminal changes the bytes that pass through it. _channel_reason_ says which, and so does
one note in _errors_.

The cause may pass, so the first use after a minute tries the channel again. That wait
doubles each time, up to 32 minutes. The wait ends when the sandbox is resumed, or when you
write *resume* while it runs.

Commands also take the plain path for 5 minutes after the service has refused a terminal.

# METRICS

```
$ cat metrics
state running
health ok
cpu_pct 12.5
mem_pct 41.0
disk_pct 41.2
cpu_count 2
load1 0.42
mem_used_bytes 1760936591
mem_total_bytes 4294967296
disk_used_bytes 4423680000
disk_total_bytes 10737418240
sampled_at 2026-12-25T10:00:00Z
```

A set of these figures is a *sample*. It comes from a short command in the guest, which
needs only a POSIX shell and *df*. The command runs only when the file is read, and only
if the sandbox was seen running in the last 2 seconds. Readers within *metrics_ttl*
share one sample. CPU use is measured since the last sample if that is 0.2 to 10 seconds
old, and else over 200 ms.

The read never fails. Trouble shows in _health_, with a _reason_:

[[ _ok_
:< The figures are below the limits
|  _warning_
:  CPU or disk is over 95%, or memory over 90%
|  _unresponsive_
:  The service answers and says that it runs, but the command failed there, or no sample came in 5 seconds
|  _asleep_
:  It is paused, stopped or starting
|  _failed_
:  Its state is _error_ or _destroyed_
|  _unknown_
:  The service gave no answer about it, or there is no feed (see WATCHING)

A reset connection, a gateway's error, the rate limit and a broken channel say nothing
about the sandbox itself, so they give _unknown_. When no sample comes, the mount asks the
service for the sandbox's state, and says _unresponsive_ only if the service answers.

_metrics.json_ has the same keys, with null for what is left out.

_.miosa/metrics.prom_ is for Prometheus. It has _miosa_service_up_ and, for each
sandbox, gauges named _miosa_sandbox\_..._ with the labels _sandbox_ and _id_:
state, size, time left, health, cost, rate, and the last sample with its age. Reading it
takes no sample, unless the mount has the option *probe_all*. Then a read samples the
sandboxes whose samples are oldest first, for up to 4 seconds, and with up to half of the
requests that the service's rate limit allows.

# WATCHING

_watch_ is a link to a directory that is not listed, so that *find* and *tar* stay
out of its endless files. *grep -r* finds them empty.

_watch/metrics_
	The object of _metrics.json_, as one line each second. The guest sends this *feed*
	over the channel without being asked for each sample. So only its start is activity,
	and the sandbox falls asleep on time. While a feed runs, _metrics_ shares its samples.

	When there are no samples, one line says why, such as _health_ _asleep_, and the
	stream goes on when they come again. It ends when the sandbox is destroyed. A reader
	that is 32 lines behind loses the oldest.

_watch/events_, _.miosa/watch/events_
	A line of JSON for each event after the open: the first file has those of its
	sandbox, and the second those of all. A line has _time_, _sandbox_, _id_, _event_, and
	that event's keys from the table below, which may be null. Other clients' changes show
	within 5 seconds, in an account of up to 1200 sandboxes. A change that is undone
	within that time may be missed.

[[ _created_
:< _name_, _state_, _size_
|  _state_
:  _state_, _previous_state_
|  _renamed_
:  _name_, _previous_name_
|  _destroyed_
:  None. The sandbox's own stream ends
|  _health_
:  _health_, _previous_health_, _reason_; only while samples are being taken
|  _terminal_ended_, _command_ended_
:  _name_, _state_, _exit_code_, _reason_; only for those of this mount
|  _overflow_
:  None. The reader was 4096 events behind, and missed the oldest

With the option *watch_all*, every running sandbox has a feed. _metrics_,
_.miosa/sandboxes_ and _metrics.prom_ are then fresh, and cost no request and no
activity. They never take a sample themselves: where there is no feed, the figures are
left out, and _reason_ says why.

Each feed takes one of the service's terminals, and an account may have only so many. If
this mount needs one for a terminal, a command or files and the account is at its limit,
a feed gives up its own, and says so in _errors_. No feed then starts for a minute. A feed
cannot make room in this manner for other clients.

_.miosa/sandboxes_
	A table: _name_, _id_, _state_, _size_, _timeout_remaining_sec_, _health_,
	_cpu_pct_, _mem_pct_, _disk_pct_. It takes no sample, and shows none that is
	over 5 seconds old.

_processes_
	A table of up to 1000, the busiest first: _pid_, _cpu_pct_ (of one CPU),
	_mem_bytes_ (resident), _command_ (its first 255 bytes). If the channel is open, the
	guest measures them for a quarter of a second, which is activity. Otherwise, or with
	O_NONBLOCK, the table is the service's own list. For a sleeping sandbox it has only
	the header.

_usage_
	_runtime_sec_, _cost_cents_, _rate_cents_per_hour_ (in its present state),
	_network_in_bytes_, _network_out_bytes_: the service's own figures, where it
	gives them. Cents may have decimals. It is empty on *local*.

_.miosa/usage_
	_running_ (the number of running sandboxes), _rate_cents_per_hour_ (of those together),
	_cost_cents_ (this month's), _credit_cents_. The rate is left out unless the mount
	knows that of each running sandbox. The cost is left out if the service lists none,
	or may have cut its list short.

*miosafs top* shows all this on one screen: see *miosafs*(1).

# ENV

The variables for this sandbox's new terminals and commands. At first it holds
_AGENT_BROWSER_IDLE_TIMEOUT_MS=900000_.

```
echo AGENT_BROWSER_HEADED=1 >> env      # change one
echo unset AGENT_BROWSER_HEADED >> env  # remove one
cp ci.env env                           # replace all
. ./env                                 # safe: this runs nothing
```

It reads as sorted, shell-quoted assignments, and holds 64 KiB. It takes .env files, with
*export*, quotes (', " or `), values of several lines, comments, CRLF and a BOM. Comments
are dropped; a *#* starts one only after a space or a closing quote. Within double quotes,
the shell's backslash escapes and \\n, \\r and \\t apply.

Only the value of _PATH_ is expanded. In it, however it is quoted, _$PATH_ and _$HOME_ mean
the guest's own, as in _PATH=$HOME/bin:$PATH_. So do _${PATH}_, _${HOME}_, and a directory
that is _~_ or begins with _~/_. The rest is text. A terminal expands them after its login.
If _env_ sets _HOME_, then _$HOME_ means that value.

The variables of agent-browser, a browser tool for agents, are checked. A value that its
version 0.41.2 would refuse or misread is refused, such as _15min_,
_AGENT_BROWSER_HEADED=off_ or _AGENT_BROWSER_SESSION=a/b_. So are the variables
_AGENT_BROWSER_DAEMON_ and _AGENT_BROWSER_DASHBOARD_. A refusal undoes everything written
since that open.

A change that may be a mistake is made, but gets a note in _errors_. These are:

- a value that dotenv would read otherwise, or that is not UTF-8;
- a _${NAME}_ outside single quotes, or a *$* or *~* in _PATH_, that stays text;
- a misspelt name, or two settings that agent-browser refuses together;
- a setting that a running browser ignores until *agent-browser close*, such as
  the idle timeout;
- a setting that relaunches the browser and blanks its page, or selects another;
- the loss of the browser's idle timeout.

The service never gives values back, so the mount keeps them in *state_dir*. Mounts that
share that directory share them. Other machines do not see them, and neither do terminals
that are already running.

A variable can also be changed at the service, outside the mount. That change reaches the
next terminal or command if the guest's user can read _/etc/miosa/identity.env_. Otherwise
it reaches them once the channel has connected again.

# TERMINALS

```
exec 3<>pty/new                         # lasts until the last close
dir=$(dirname "$(readlink /dev/fd/3)")
echo 'uname -s; exit 3' >&3
cat <&3; cat "$dir/wait"

mkdir pty/py                            # lasts until rmdir or unmount
echo python3 > pty/py/data; cat pty/py/result
echo '6 * 7' > pty/py/data; cat pty/py/result
```

A terminal runs a login shell in _/workspace_, at 120 by 30 with _TERM=screen-256color_.
For another program or directory, see Preparing a terminal.
The mount keeps its latest output, which is its *scrollback*. There are two kinds, and
*miosafs attach* gives a person a real terminal on either: see *miosafs*(1).

A *numbered* terminal lasts until its last close, and its directory a minute longer. _pty/new_
is a link to another unused _N/data_ each time it is followed. Opening that starts the
terminal, and returns when it is connected. An open that is write-only, or read-only and
non-blocking, starts nothing and fails with ENXIO.

A *named* terminal is made with *mkdir*, and lasts until *rmdir* or the unmount. Its name may
not begin with a digit, a dot or a dash. *mkdir* does not wait for the start; _data_,
_result_, _screen_ and _reply_ do.

Both *mkdir* and a read-write open of _pty/new_ resume a sleeping sandbox, also one that
this mount is still pausing.

On the channel, a named terminal is the same shell after *pause* and *resume*. Meanwhile its
_link_ reads _reconnecting_, and input waits. A pause ends a numbered terminal, and any
terminal on the plain path, and *stop* ends all. The state of such a terminal is _lost_:
remove it, and make a new one.

_data_
	Raw input and output. Each open reads from the start of the scrollback, and misses
	nothing: once the scrollback is full, the slowest reader *holds the terminal back*, so
	that its programs wait. With no reader, old output is dropped.

	When the terminal has ended, the last byte is followed by end of file, and writing
	gives EPIPE. If the connection was lost, both reading and writing give ECONNRESET.

	A tool that edits _data_ would type the old output again. So a rename onto _data_
	gives EINVAL if its text begins or ends with the scrollback.

_resize_
	Takes _132 43_ (columns first), _132x43_ or _rows=43 cols=132_; each 2 to 1000. The
	resize takes effect in order with the input. _pty/resize_ does the same for the one
	terminal of this sandbox that the writer has open. On the plain path, bash may undo a
	resize that reaches the service just as bash prepares a prompt.

_status_
	_state_ (_idle_, _starting_, _running_, _exited_, _closed_, _lost_ or _failed_),
	_exit_code_, _reason_, _last_error_ (the reason and its cure, if it failed or
	was lost), _started_at_, _cols_, _rows_, _bytes_in_, _bytes_out_,
	_bytes_dropped_ (output that left the scrollback unread), _held_back_, _kept_
	and _link_ (_up_, _reconnecting_ or _detached_; see KEPT WORK).

	While it runs on the channel and its link is up, there are four more, each only if it
	is known.

	_foreground_ is the name of the program that has the terminal. _in_shell_ is 1 if that is
	the terminal's own shell and the shell has no suspended job, and else 0.

	_waiting_ is _input_ if that program has read all that was typed, and is blocked on the
	terminal. It is _secret_ if the terminal is then in line mode with echo off, as at a
	password prompt, and _no_ if the program is busy. It is not known for a setuid program,
	a 32-bit one, or tmux.

	_last_exit_code_ is the status of the last command that the shell has finished, which is
	its *$?*. So while a program runs, it is that of the command before. It is known only
	for bash, also a nested one, and not behind a program such as ssh, node or gdb.

_wait_
	Blocks until the end, then reads as the exit status or _unknown_.

_result_, _since/OFFSET_
	The answer to your latest input, as soon as the program waits for input again; see
	ANSWERS.

_screen_
	The screen as plain text, also for full-screen programs. Within a second of input or
	a resize, a read waits for the answer as _result_ does, until that second has passed.

	If more than a scrollback of output came since the last read, what was drawn before
	that is missing; most programs redraw on _keys C-l_.

_reply_
	What the terminal has printed in answer to your latest input, as plain text. It begins
	where the previous input's reply ended, and leaves out the prompt at which you typed.

	A read waits until something more than the echo has come, and then until the output
	falls quiet, up to a deadline. With O_NONBLOCK it does not wait. A second read gives
	the same reply, and whatever has come since. Quiet is no proof that a program has
	finished: use _result_ for that.

_log_
	The raw scrollback, at once.

_modes_
	A program sets modes such as the alternate screen, the mouse, the keyboard's modes or a
	scrolling region once, and that output may have left the scrollback since. This file has
	the escape sequences that set the modes in force at the start of the scrollback. It is
	empty until output has been dropped. Send it to a real terminal before _log_ or _data_,
	as *attach* does. _screen_ and *keys* allow for these modes by themselves.

_ctl_
	*keys* _KEY_... presses keys. A key is one character, or a name in any case:
	_Enter_, _Esc_, _Tab_, _Space_, _Backspace_, _Del_, _Ins_, _Up_, _Down_, _Left_,
	_Right_, _Home_, _End_, _PgUp_, _PgDn_, _F1_ to _F12_. _Ctrl+_, _Alt+_ and _Shift+_
	may come first, also with a dash. The names of *tmux*(1) and of browsers work
	too, such as _C-c_, _^C_, _BSpace_, _Return_ and _ArrowUp_. A character keeps its
	case: _Alt+X_ is not _Alt+x_.

	*quiet* _MS_ sets the silence that ends a _reply_, and a _result_ where the answer cannot
	be known (at first 500). *hangup* ends the terminal; *remove* also removes its directory.
	*kill* _SIGNAL_ sends that signal to the process group of its shell or command, and needs
	the channel. For *deadline* and *until*, see ANSWERS, and for *keep* and *unkeep*, KEPT WORK.

	*stay* makes a numbered terminal outlast its last close and a pause, as a named
	one does: until *rmdir*, *remove* or the unmount. Once it has ended and nobody
	has it open, its directory goes after a minute.

Programs ask a terminal questions: where the cursor is, and its size, status, kind,
version and colours. While _data_ is open for reading, that reader must answer, as
*attach* does. Otherwise the mount answers.

An answer is input, and input keeps a sandbox awake. So the mount stops answering after
1000 answers, or 10 minutes after you last typed or read _result_, _since/_, _screen_ or
_reply_ (without O_NONBLOCK), and says so in _errors_. If a program still waits for its answer, the next
such read gives it.

## Preparing a terminal

```
dir=pty/$(dirname "$(readlink pty/new)")
printf 'cd src\\nenv CI=1\\nrun make test\\n' > "$dir/ctl"
exec 3<>"$dir/data"; cat <&3; cat "$dir/wait"
```

Before a numbered terminal is opened, three verbs in its _ctl_ can say how it is to start.
After the first of them, its _state_ is _idle_, and _resize_ sets its first size. It is removed if
nobody opens it within a minute. For a terminal that has started, the verbs give EBUSY. On SOMA
(see Commands on the plain path), *cd* and *run* need the channel.

*cd* _DIR_
	Start in that directory; a relative one is in _/workspace_. If it cannot be entered,
	the exit status is 125.

*env* _NAME_*=*_VALUE_
	Set a variable, which overrides the sandbox's _env_. _PATH_ is expanded as in ENV.

*run* _COMMAND_
	Run that line with *sh*, in place of the login shell. Each further *run* adds a line, up
	to 64 KiB. On the channel, such a terminal keeps its sandbox awake while its program
	is busy (_waiting no_ in _status_), for up to 24 hours.

Each takes the rest of its line, and quotes around _DIR_ or _VALUE_ are dropped. For a newline
or any other byte, write the whole text as *$'...'*, with the escapes \\n, \\t, \\r, \\\\, \\' and
\\001 to \\377. After text in that form *run* adds no newline, so a long line can be given in parts.

# COMMANDS

```
mkdir exec/test
echo 'make check' > exec/test/cmd
cat exec/test/result                    # or stdout, and then wait
rmdir exec/test
```

_cmd_
	A script of up to 64 KiB. It runs once, at the last close, with *sh* or its
	own *#!* line, in _/workspace_, with _env_. A sleeping sandbox is
	resumed, and _/workspace_ is made if it is missing. Each time that the script is written
	starts a new *run*; writing it during a run gives EBUSY.

	The script's background children live on. What they print is passed on for up to a
	second after the script's end, or for longer with *pipe*. If a child still has the output
	open then, the rest is dropped, and _status_ has _output_left_open 1_.

_stdin_
	The command's input. A run uses it if it was opened for writing since the run before;
	otherwise the run's input is _/dev/null_. It reads as empty.

	What is written before _cmd_ waits in *state_dir*, up to 1 GiB, and further writes add
	to it. If one of those writes failed, the run does not start.

	During the run it is a pipe, and its last close is the command's end of file. Once the
	command has closed its input or has ended, writing gives EPIPE.

_result_, _since/OFFSET_
	The outcome in one read, with both outputs in the order of their arrival; see ANSWERS.

_stdout_, _stderr_
	The exact output, as it comes. A reader that comes late gets all of it too, as it is
	kept in *state_dir*, up to 1 GiB each; a command that prints more is killed. Before
	the first run they block.

_log_
	The last 1 MiB of both, at once.

_wait_
	As for a terminal. 124 means a timeout, 125 that it could not start, and 137
	that it was killed.

_status_
	_state_ (_idle_ before the first run), _exit_code_, _reason_, _last_error_,
	_started_at_, _bytes_out_, _stdout_bytes_, _stderr_bytes_, _output_left_open_,
	_kept_, _link_ and _save_error_ (see KEPT WORK).

_ctl_
	*timeout* _SECONDS_ limits each run (at first 3600, at most 86400). During a run it
	can only be shortened. For *deadline* and *until*, see ANSWERS.

	*kill* ends the command and its children, except for daemons that have left its
	session. *kill* _SIGNAL_ sends the signal of that name or number to its process group,
	once it has started. *remove* kills the command and removes the directory, as *rmdir*
	and unmounting do.

	*pipe* makes _stdout_ and _stderr_ pipes in later runs: nothing is kept on disk, and
	there is no limit to the output. Each pipe has one reader at a time, and a second gets
	EBUSY. The reader takes the bytes out, and the command waits while the reader is slow
	or there is none.

	With *pipe*, a run goes on after the script's end, until its children have closed the
	output or have printed nothing for 3 seconds. A signal, *kill* or the *timeout* ends
	that wait, and the status is still the script's own. If the script itself was sent a
	signal, its children get only the usual second.

	*drain* is like *pipe*, but silence does not end the run: as with sshd, it goes on until
	both outputs have closed. On the plain path it is the same as *pipe*.

	*hangup*, during a run with *pipe* or *drain*, closes its _stdout_ in the guest, so that
	whatever writes to that gets SIGPIPE. It needs the channel.

	*cd* _DIR_ and *env* _NAME_*=*_VALUE_ set the directory and a variable for later runs.
	They are written as in Preparing a terminal.

	*nowake* makes later runs fail with 125 if the sandbox sleeps. If the mount could not
	know that it sleeps, because the connection had died unnoticed, the run is _lost_.

	*tie* removes the directory when the last reader of _stdout_ closes that file, as
	happens when the reader is killed.

A running command keeps its sandbox awake until it ends or times out.

## Commands on the plain path

A command on the plain path does not keep its sandbox awake. If the sandbox's timeout
passes, the run is _lost_ and _reason_ says so. So write *extend* before long work.

_stdin_ must be closed before _cmd_ is written. It holds 500 MB, and needs room in the
guest's _/tmp_.

The guest needs *base64*, *dd* and *setsid*, which BusyBox has too. The script is put in
_/tmp_, _/var/tmp_ or _/dev/shm_. If none of them has room, a short script still runs, from a
pipe, so that it can make room. It may then have the variable _MIOSAFS_RUN_, by which *kill*
finds it. A long script needs room in _/tmp_: that is one of over about 55 KiB together with
_env_, or over 1 KiB on SOMA.

SOMA is one of the service's runtimes; see _runtime_ in the sandbox's _status_. There the
plain path runs one command at a time, for at most 3600 seconds and about 750 KiB of output.
Other commands wait their turn for up to their *timeout*, and meanwhile _metrics_,
_workspace/_ and *kill* find the sandbox busy. The end of each command, and of each sample,
kills the sandbox's terminal and all background children. The channel has none of these limits.

# ANSWERS

```
$ echo 'grep -c TODO notes' > pty/t/data; cat pty/t/result
state running
foreground bash
waiting input
last_exit_code 1
held_back 0
bytes_omitted 0
next 92

grep -c TODO notes
0
user@demo:/workspace$
```

Each terminal and each command has the files _result_ and _since/OFFSET_. A read of either
waits for the program's answer, and always ends by the *deadline*. It gives a *header* of
keys, an empty line, and the output as plain text. The header ends at the first empty line:
anything after that is the guest's text, however it looks.

[[ _state_, _exit_code_
:< As in _status_
|  _reason_
:  As in _status_. It also says if the kernel killed the command for lack of memory, in a terminal too
|  _foreground_, _waiting_, _last_exit_code_, _held_back_
:  A terminal's, as in its _status_
|  _bytes_omitted_
:  How much is missing before the text
|  _next_
:  The offset at which the text ends, counted as _bytes_out_ is
|  _bytes_left_
:  In _since/_, how much output there is already after that offset, if any
|  _warning_
:  The _reason_ of _metrics_, if the guest is over one of its limits

The text is valid UTF-8, with no escape sequence, and no control character but tabs and
newlines. It begins at a line where it can, and a progress bar shows only its last state.

_result_
	The last 16 KiB: of a command's output, or of what a terminal's _reply_ has.

	A command has answered when it has ended. A read does not wait before its first run.

	A terminal has answered when its program waits for input again, however long that
	program was silent. If the deadline comes first, the header has _waiting no_, and
	another read waits again.

	Some programs wait on the terminal and on something else, and so may still print: ssh,
	tmux, node and gdb are like that. For those, wherever _waiting_ is not known, and on the
	plain path, a read waits for quiet as _reply_ does. Behind ssh, a silence just after a
	whole line does not count, as no prompt shows. Use *until* if quiet comes too soon.

_since/OFFSET_
	Up to 16 KiB from that offset on. Begin with _since/0_, or with the _next_ of a _result_,
	and go on with each read's _next_: you then get every line once. You have all of it when
	the header shows the end or a prompt, and has no _bytes_left_. _since_ is not listed.

	A read waits as for _result_, or until the page is full. The text ends at a line, unless
	the program has answered or the page has no whole line. Output that has left the
	scrollback, or a command's _log_, is skipped and counts in _bytes_omitted_. An offset
	beyond the output gives EINVAL; each run of a command begins at 0.

With O_NONBLOCK, neither file waits. Two verbs in _ctl_ set how they wait, and hold until
they are written again:

*deadline* _MS_
	The longest that a read waits, also one of _reply_; at first 10000.

*until* [_TEXT_]
	A read returns once the output that it covers has that text, as for a server's
	_Listening on_. Without _TEXT_, this is undone. The text is no pattern, and case counts.
	Colours, the number of blanks between words, and quotes around all of it do not. The
	echo of a line that you typed is passed over.

	Quiet then ends no read. The program's end still does, and so does a prompt, unless a
	background job runs that may yet print the text.

_warning_ costs no request and no activity, so each result is also a health check before the
next command. While the program works, it is as of the read. Otherwise it is as of the
command's end, or of the terminal's answer, and a terminal gives that only once. It
names the CPU only if that is still busy then. On the plain path it needs a read of _metrics_
in the 5 seconds before, and a kill for memory has no _reason_ there.

# KEPT WORK

```
mkdir exec/train; echo keep > exec/train/ctl
echo ./train.sh > exec/train/cmd
umount ~/miosa      # later, after mounting again:
cat exec/train/wait exec/train/stdout
```

Terminals and commands usually end with the mount. *keep*, in the _ctl_ of a named terminal
or a command, lets it outlive an unmount, a crash, an outage of any length and a *pause*.
*unkeep* undoes that, and *rmdir* ends it for good. A command that already runs can be
kept until it has printed 8 MiB. One with *pipe* cannot be kept.

## Coming back

A later mount with the same *state_dir* lists the kept work. It *attaches*, which is to
connect to the work again, when one of the work's files is opened. *grep -r*, *tar* and
an *ro* mount attach nothing.

Attaching wakes no sandbox. If the sandbox sleeps, the open gives EHOSTDOWN, except for
_status_, which then has _link detached_ and no _state_.

To list what other machines have kept, write *adopt* to the sandbox's _ctl_. A name that is
taken here gets the suffix _~ID8_. Only one mount has a piece of work at a time: the last
that attached. In the earlier mount it is _lost_ until the next *adopt*, and *rmdir* there
removes only the directory.

## What is saved

A kept command's output and status are on the guest's disk until *rmdir*. So if the sandbox
is persistent, they outlast a *stop* or the sandbox's timeout. A run that one of those cut
short is _lost_. Its files have the output so far, after which _stdout_ and _stderr_ give
ECONNRESET. A terminal does not outlast a stop.

If the guest's disk cannot take a kept command's output, _errors_ has a note, and
_save_error_ in _status_ says why while the command runs. The command goes on until 16 MiB
are unsaved, and then waits for room. If its exit status is known but a part of its output
is missing, it is _lost_, and has an _exit_code_.

Unmounting waits for the guest to take the input that was written to kept work, for up to
twice the mount's option *timeout*. Input is dropped after that, and also after an outage
longer than *reconnect*. Then _errors_ gets a note, and the writer gets ECONNRESET.

## The sandbox's timeouts

With no mount attached, nothing keeps the sandbox awake, so its timeout would end a long
command. The mount therefore raises the sandbox's timeout and its idle timeout to the time
that the run has left, where they are shorter. It does so when a kept command starts, or a
running one is kept. A note in _errors_ gives the old and the new value. If the rate is
known, the note also says what it costs if the sandbox runs unused for that long.

Any mount with the same *state_dir* restores the timeouts, unless it is *ro*. It does so once
it sees one of these: the run has ended, it is not kept any more, its *timeout* has passed,
or the sandbox has stopped. With several runs, the longest counts. Restoring wakes no
sandbox and attaches nothing.

*A run that ends early leaves its sandbox running, and billed, until the raised timeout
passes or you open one of the run's files.* So give it a *timeout* no longer than it needs.

Nothing is raised for a terminal. Nor is anything raised while the sandbox has *always_on*,
so write *keep* again after *always_on 0*. If you or another client set a timeout while it is
raised, it stays as it was set.

A sandbox made by *fork* or *restore* gets the source's own timeouts, not the raised ones. If
it still has longer ones than its source, as it may from an older snapshot, its _errors_ has
a note.

*keep* and *unkeep* of a running command wait until the timeouts are changed, and so does
unmounting. If that change fails, the write fails, but the command is kept or unkept all the
same. A failure that no write waits for goes to _errors_ and _last_error_. The mount tries
again for 45 minutes, and whenever the sandbox's state changes.

# PORTS

```
echo forward 3000 > ctl; curl localhost:3000
exec 3<>tcp/3000; printf 'GET / HTTP/1.0\\r\\n\\r\\n' >&3; cat <&3
echo publish 3000 > ctl; cat ports
echo reverse 5432 > ctl; cat reverses
```

Connections go over the channel, survive its breaks, and wake no sandbox. A connection that is
lost is reset; that also happens when the sandbox falls asleep. A port with no host is reached
on the loopback address, IPv4 or else IPv6.

*forward* _PORT_ [_LOCAL_ [*any*]], *unforward* _PORT_
	Make the guest's _PORT_ reachable on this machine's loopback, until the unmount. The
	mount listens at the port _LOCAL_, which is _PORT_ by default; 0 picks a free one, and a
	taken one gives EADDRINUSE. A _PORT_ has one forward, so another *forward* moves it, or
	changes who may connect. Each direction of a connection can be closed by itself.

	Only the mount's owner and root can connect. With *any*, every user of this
	machine can, as with *ssh -L*.

	The kernel does not tell which user owned a connection that is already closed. So without
	*any*, a client that sends and closes at once, such as _echo x > /dev/tcp/127.0.0.1/3000_,
	is usually refused, even if it is the owner's. _errors_ gets one line for all such
	clients of a forward, and one for each other user that was refused.

	A *local* sandbox shares this machine's network, so its ports are here already, for every
	user. If _LOCAL_ equals _PORT_, the mount therefore does not listen.

_tcp/PORT_
	Each read-write open is one connection, which is a stream; any other open gives
	ENXIO. It gives ECONNREFUSED if nothing listens. What was written still arrives
	after the close. *ftruncate*(2) to 0 ends only the input, as *shutdown*(2) does. _tcp/_
	lists as empty.

_tcp/HOST:PORT_
	The same for any host that the guest can reach, by its address, or by a name that the guest's
	*getent* knows. An IPv6 address goes in brackets. With O_NONBLOCK this open does not wait for
	the guest, and a read gives any failure to connect.

*reverse* _PORT_ [_LOCAL_ [*tie*]], *unreverse* _PORT_
	Let the guest reach one server of this machine, such as a database, until the unmount.
	The guest listens at _PORT_ on its loopback, and each connection there leads to _LOCAL_ on
	this machine's, which is _PORT_ by default. *Every program in the sandbox can then use that
	server as you can.*

	A _PORT_ of 0 picks a free one, which _reverses_ shows; the sandbox must be running for that. A
	taken one gives EADDRINUSE. Either end may instead be the absolute path of a Unix socket, and
	_LOCAL_ may be an abstract one, written _@NAME_.

	With *tie*, the reverse ends when you close the descriptor of _ctl_ to which you wrote it.
	Another *reverse* of the same _PORT_ changes its _LOCAL_, but gives EADDRINUSE if either has
	*tie*. When a reverse is changed or ends, its open connections go on.

	Up to 256 connections pass at once, and more wait their turn. Each direction can be closed
	by itself. If nothing answers at _LOCAL_, the guest's connection is reset.

	The verb wakes no sandbox: one that sleeps begins to listen once the mount sees it run again.
	Neither a reverse nor its idle connections keep a sandbox awake, but what passes through it is
	activity. On *local*, the mount does not listen if _LOCAL_ equals _PORT_, as for *forward*.

_reverses_
	A table: _port_, _local_, _connections_ (how many are open).

*publish* _PORT_ [*public*], *unpublish* _PORT_
	Give a port of a running sandbox one of the service's preview URLs, which outlasts the
	mount. _ports_ shows it. The URL is private unless you write *public*. If the service
	makes the other kind, the mount removes it and the write fails. *Any visitor to a public
	URL wakes the sandbox and keeps it running, which is billed*; a note in _errors_ says so.

	*unpublish* removes all URLs of that port, also in a sleeping sandbox. On *local*,
	*publish* gives ENOTSUP.

_ports_
	A table: _port_, _process_ (which listens there), _local_ (the forward's port),
	_url_, _visibility_. Only a running sandbox is asked what listens.

# BROWSER

_browser/_ drives the guest's own *agent-browser*, version 0.26.0 or later:

```
echo https://example.org/login > browser/url
cat browser/page                  # the page as text, with a ref on each control
printf 'fill e2 ada\\nclick e4\\n' > browser/ctl
cp browser/screenshot.png .
```

It runs with the sandbox's _env_, so terminals and commands use the same browser. To
install it, run *npm install -g agent-browser && agent-browser install* in the sandbox. For a
Chromium that is there already, put _AGENT_BROWSER_EXECUTABLE_PATH=/usr/bin/chromium_ in _env_.

Only *open*, and a write to _url_, start a browser or wake a sandbox. Otherwise the files
give ENXIO with no browser, also after its crash, and EHOSTDOWN in a sleeping sandbox.
Without agent-browser they give ENOTSUP. The browser outlives the mount. It ends with
*close*, or once it has been idle for the time set in _env_.

_browser_ is a link, so a search of the sandbox stays out of it. A search inside it gets
EAGAIN. It works on the plain path too.

_status_
	_state_ (_closed_, _open_, _missing_ or _asleep_), _version_, _session_ and _last_error_. It
	waits for no verb, and leaves the browser's idle timer alone.

_page_
	A header, an empty line, and up to 32 KiB of an outline of the page. Each control has a
	*ref* there, such as _e2_. The header has these keys:

	- _url_ and _title_;
	- _loading 1_, if the page was still arriving after 2 seconds;
	- _dialog_, with the type and message of one that is open;
	- _tabs_, their ids, with a star before the present one;
	- _errors_, the number of uncaught errors in _console_;
	- _last_error_, if a verb or a script has failed since the last write began;
	- _bytes_omitted_, the size of the rest of the outline.

_url_
	The address. Writing one opens it.

_text_
	The page's text, whole, without refs or the contents of fields. That of its frames
	and shadow roots comes last. A frame from another site shows only in _page_.

_screenshot.png_
	The visible part of the page, taken at each open.

_console_
	A line for each message since the browser started, with its type first. Then a line for
	each uncaught error, which begins with _uncaught_.

_eval_
	Write up to 1 MiB of JavaScript, which runs in the page when you close the file. Then
	read its value as JSON, as often as you like. A promise is awaited, but *await* works only
	inside a function. If the script fails, the next read gives EIO, and later ones are empty.

A file that a click downloads is saved in the guest, by default in _~/Downloads_.

A page is not trusted. It can add no line to a header, and no escape sequence to a file.

## Verbs of the browser

[[ *open* _URL_
:< Goes there, and waits for the page to load
|  *click* _REF_
:  Also waits for a page that the click leads to
|  *fill* _REF TEXT_
:  Replaces a field's text
|  *type* _REF TEXT_
:  Adds to it, key by key. _TEXT_ may have no tab
|  *press* _KEY_
:  An ASCII character, _Enter_, _Tab_, _Esc_, _Space_, _Backspace_, _Delete_, _Home_, _End_, _PageUp_, _PageDown_, _Up_, _Down_, _Left_, _Right_ or _F1_ to _F12_. _Ctrl+_, _Shift+_, _Alt+_ and _Meta+_ may come first
|  *select* _REF VALUE_
:  Chooses the option with that value or label
|  *check* _REF_, *uncheck* _REF_
:  Set and clear a checkbox
|  *scroll up*, *scroll down*
:  Move the view
|  *wait* _TEXT_
:  Waits until the page has that text, for what a page's scripts add later
|  *back*, *forward*, *reload*
:  As in any browser
|  *tab* _ID_
:  Goes to another tab. A link that opens a new tab goes there by itself
|  *accept* [_TEXT_], *dismiss*
:  Answer a dialog. _TEXT_ is the answer to a prompt
|  *close*
:  Ends the browser, if there is one. It must be the last line of its write

_REF_ is _e2_, _@e2_ or a CSS selector. Before _TEXT_, a selector with a space needs quotes.
_TEXT_ is the rest of the line after one blank, exactly: quotes, *#* and further blanks are
a part of it. What *fill* and *type* enter appears in no _errors_, trace or command line.

Writes and reads take their turns in order, so _page_ always shows the outcome of earlier
writes, also of one by rename. A verb that fails gives EIO, and stops the rest of its write.
So does one whose control is disabled, hidden, covered or of the wrong kind.
_errors_ and _last_error_ then have the cause, or agent-browser's words. Later writes to that descriptor
fail too, until you close it, since some programs repeat a failed write by themselves.

The verbs of one write have 29 seconds together, and so has a read, which then gives
ETIMEDOUT. A page that never finishes loading fails its *open*, but can be read and used.
A verb that may have run is never run again, and its error says that it may have taken effect.

## Refs

A ref means what it meant in the last _page_. No other file renumbers the refs, but a
command's own *agent-browser snapshot* may, in old versions. A ref gives ESTALE, and
presses nothing, in these cases:

- The page has navigated since, or another tab is in front.
- No _page_ has had that ref.
- Its control has left the page.

Read _page_ again, and use its refs.

## Dialogs

An alert is dismissed by itself. While a question is open, _page_ has only a header,
with the key _dialog_. _text_, _console_ and _screenshot.png_ give EBUSY at once, and verbs
other than *accept*, *dismiss* and *close* give EIO. With agent-browser 0.26.0, the click that opens
a question takes 30 seconds, and stops the rest of its write.

# WORKSPACE

_workspace/_ has the guest's _/workspace_, and _rootfs/_ its whole filesystem. They behave
as the guest's own disk does, seen from one round trip away. On a sleeping sandbox every
call gives EHOSTDOWN. Both are links to directories that are not listed, so that *find*,
*grep -r* and *rm -rf* of a sandbox stay out of them.

A file that is open here is open in the guest, with the rights of the guest's user. Writes
reach the file's inode within a second, and a close waits for them and reports a
failure. A save of up to 1 MiB arrives in one piece; to replace a larger file
atomically, write a temporary and rename it. *fsync* reaches the guest's disk, and
*snapshot*, *fork*, *pause* and *stop* first sync what the mount has written.

Changes keep their order in both directions. Your writes arrive before any command,
keystroke or bytes to a port that follow them. The guest's changes show after one trip over
the network, and always before any output that follows them. They cause no inotify event.

*flock* and *fcntl* locks exclude the guest's processes too. SQLite works from both
sides, except in WAL mode, where the second side gets an error. Hard links, holes
and *copy_file_range* work.

With *write_behind*, changes return at once, and a failure shows at the next *fsync*
or command. The changes are first written to a journal on this machine, and never replace
what the guest has changed since. What cannot be delivered is kept in _unsaved/_ under
*state_dir*.

A symbolic link of the guest's that leads out of the workspace leads into _rootfs/_. None
leads to this machine's files. Devices and FIFOs give ENXIO.

_rootfs/_ needs the channel. On the plain path a file of the workspace is moved whole, up to
500 MB, which takes at least one request, and a lock gives ENOLCK.

The guest controls these files, so do not run them, or *git* among them, on your
machine. _workspace.md_ in the documentation has the rest.

# ERRORS

A sandbox's _errors_ holds its last 64 failures and notes, the newest last, and
_.miosa/errors_ those of the whole mount:

```
TIME PATH: CAUSE; CURE (request ID)
TIME PATH: note: ADVICE; CURE
```

[[ EINVAL
:< Bad input
|  EACCES
:  The key is refused or lacks a scope, the guest denies the path, or the file is read-only
|  ENOENT
:  There is no such sandbox or snapshot
|  EEXIST
:  The name is taken
|  ENXIO
:  No browser is open
|  EHOSTDOWN
:  The sandbox is not running
|  EDQUOT
:  A limit of the plan, too many terminals, or no credit
|  EBUSY
:  The rate limit or a busy sandbox lasted to the deadline, the command still runs, a dialog is open, or the guest changed a file before a write behind arrived
|  ETIMEDOUT
:  No answer came by the deadline, or a read was blocked for *read_timeout*
|  EHOSTUNREACH
:  The service cannot be reached; this comes at once in a known outage
|  ECONNRESET
:  The connection of a terminal, a command or a port was lost
|  ENOTSUP
:  It needs the channel, which is off or unavailable; the runtime lacks it; an older miosafs-guest still runs; or the guest has no agent-browser
|  ENOLCK
:  A lock in _workspace/_ needs the channel
|  ESTALE
:  An open file could not be found again in the guest, or a page's ref is old
|  EIO
:  Anything else from the service, or from the browser

In an outage, the last listing, _env_, _errors_ and the terminals' files can still
be read.

# CAVEATS

- Closing _data_ does not end the input. Write _keys C-d_ to _ctl_.
- Every open of _data_ starts with the scrollback, and one that is held but never
  read stops the terminal when the scrollback is full.
- A script typed into _data_ can be eaten by the programs that it starts. Put it
  in _exec/_.
- In bash, *read -t* waits for ever on these files. Use *timeout*, or read from
  _< <(cat <&3)_.
- *tail -f* shows nothing of a stream: use *cat*. Nor does it follow a snapshot,
  such as _errors_ or _log_. Give *socat* _-t 60_.
- *>* on _env_ drops every other variable; *>>* keeps them.
- *cp -a*, *tar* and BusyBox's *grep -r* block on streams and on _wait_.
- Terminals and commands that are not kept end with the mount, also when an
  automounter unmounts it for being idle.

# SEE ALSO

*miosafs*(1), _.miosa/help_ in any mount
