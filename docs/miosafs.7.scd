miosafs(7)

# NAME

miosafs - the files of a mounted MIOSA account

# DESCRIPTION

```
.miosa/          help status errors ctl metrics.prom sandboxes usage
  watch/         events
SANDBOX/         metrics metrics.json env status status.json errors ctl
                 usage processes ports snapshots
  watch/         metrics events
  pty/           new resize
    N/, NAME/    data resize status wait ctl screen reply log modes
  exec/
    NAME/        cmd stdin result stdout stderr status wait ctl log
  tcp/           PORT
  workspace/     the guest's /workspace
  rootfs/        the guest's /
```

A running sandbox is billed, so *ls -lR*, *find* and *du* run nothing in it, and no
read wakes it. GNU *grep -r* ends by itself and starts no terminal. Reading _metrics_,
_workspace/_ or _rootfs/_ resets a running sandbox's idle timer; watching does not.

Any blocked call ends on a signal. A call with a deadline rides out SIGCHLD,
SIGWINCH, SIGURG and SIGCONT. In _workspace/_ and _rootfs/_ it also rides out a
stop, and any handled signal but SIGINT, SIGTERM, SIGHUP and SIGQUIT. When a call
fails, the last line of _errors_ says why.

Names, formats and errno values stay as they are in later releases. Keys may be
added to a file.

## Kinds of file

*Snapshots*: _metrics\*_, _status\*_, _errors_, _help_, _result_, _screen_, _reply_, _log_, _modes_, _wait_, _usage_, tables
	Each open has one content, and *fstat*(2) gives its size. A second read
	from offset 0 gets a new one. Most are lines of _key value_, with times in
	RFC 3339 UTC and sizes in bytes; a key whose value is not known is left out.
	A table has a header line, tabs between its columns, and *-* for such a value.

	*stat*(2) gives the size too, unless only an open can know it: then it shows
	4096, or 65536 for a pending _result_. A tool that reads backwards from
	that size gets the true end, and EOVERFLOW in place of a false start.

*Control files*: _env_, _resize_, _ctl_, _cmd_
	They read as snapshots. Bad input fails the *write*(2), so a shell sees it.
	Changing their mode, owner or times has no effect.

	In _env_, more text could still complete a quote that is open, or a last line
	with no newline. So only the *close*(2) can fail for those. *cp* and *tee*
	report that, but a shell's *echo* and *printf* do not: nothing is stored, and
	only _errors_ says so. _cmd_ runs at the close, so _wait_ and _status_ tell how
	that went.

*Streams*: _data_, _stdout_, _stderr_, _tcp/PORT_, _watch/\*_
	They block as pipes do, and follow O_NONBLOCK and *poll*(2). Each open has
	its own position. Until the output is whole, their size is the next whole page
	beyond it, and 16 MiB more once open, so that a reader that trusts it gets at
	least all that is there. Node.js then stops. Read _wait_ first, or use
	_result_ and _log_, which always end. Opened
	after the end, _stdout_ and _stderr_ are ordinary files that can seek, and the
	size of _data_ is its length rounded up to whole pages.

A _ctl_ takes one verb a line, and reads as a list of its verbs. Each write must
hold whole lines, of under 4096 bytes in all. All are checked before the first
runs, and a failure stops the rest. Comments begin with *#*.

## Writing by rename

A new file beside a writable one is a temporary, held in memory. Renaming it
onto the writable file writes its content there, so *sed -i* and editors work.
The rename fails on all that can be known here, and the temporary then stays: bad
input, a name that is taken, a run under way, a known outage. A verb that needs
the service runs after the rename. If it fails, _errors_ has the line, and so has
_last_error_ in that _ctl_'s _status_ and in _.miosa/status_, until the next verb. A
temporary that is still there after 10 seconds gets a note in _errors_, as it
may be a misspelt name. The files cannot be renamed or removed, so *sed -i.bak*
fails, and so does *mv* from another filesystem: use *cp*.

# SANDBOXES

A sandbox's directory has the sandbox's name. It has the first 8 characters of
the id instead if the name is missing, is over 200 bytes, begins with *.* or *-*,
or holds a slash or a control character. Sandboxes that share a name each become
_NAME~ID8_. The full id is always there too, as a link that is not listed.

Changes by other clients appear within 5 seconds. One exception saves a round trip: for
30 seconds after it was last listed, a sandbox with an open channel answers to its old
name once more, though not to *destroy*. A destroyed sandbox leaves the listing,
but its files can be opened for another minute. *mkdir*, *rmdir* and
*mv* are refused here; use the verbs below.

_status_
	_id_, _name_, _state_, _ready_, _size_, _cpu_count_, _memory_bytes_,
	_disk_bytes_, _template_, _runtime_, _persistent_, _always_on_,
	_timeout_sec_, _idle_timeout_sec_, _timeout_remaining_sec_, _created_at_,
	_channel_ and _channel_reason_ (see THE CHANNEL), _write_behind_, _last_error_.
	On an open channel, O_NONBLOCK gives what is known without asking the service.

_status.json_
	The service's own object.

_.miosa/status_
	_version_, _server_, _link_ (_up_, _down_ with a _reason_, or _key_refused_),
	_rate_limit_, _rate_remaining_, the counts _requests_, _sandboxes_,
	_terminals_, _commands_, _feeds_ and _pending_cleanups_, _watch_all_ (0 or 1),
	and _last_error_.

## Verbs

A write returns when the result is listed and ready for use. Asking for the state
that a sandbox is in succeeds. An interrupted write does not take back a request
that was sent. *pause*, *stop* and *resume* wait up to 3 seconds for an earlier
one on the same sandbox, so as to keep their order, and unmounting waits for a
*pause*, *stop* or *destroy*. In _.miosa/ctl_:

*create* _NAME_ [*size=*_SIZE_] [*template=*_ID_] [*timeout=*_SECONDS_] [*persistent=0*]
	Make a sandbox. However often the request has to be repeated, there is only
	one. _NAME_ has letters, digits and *-\_.+@:*, and no leading dot or dash.

In a sandbox's _ctl_:

*pause*, *stop*, *resume*
	Both *pause* and *stop* end the billing for time. Only *pause* keeps the
	processes, and the service keeps them for 30 minutes. On a sandbox that is
	not persistent they would discard the disk, and give EINVAL.

*write_behind* *0*|*1*
	With 1, changes to this sandbox's files return at once; see WORKSPACE. With 0
	they wait for the guest again. That first waits for all that are under way,
	and fails if one of them has.

*extend* _SECONDS_
	Replace the sandbox's timeout; 1 to 86400.

*fork* _NAME_
	Copy a running sandbox, and its _env_. As with *create*, there is only one copy.

	A copy or a snapshot holds the whole disk, with any secrets on it, and the
	service may add the memory; *miosafs check* tries which. With the memory it holds
	the source's processes, and the values from _env_ that they have. A command may
	then run in both sandboxes for a moment, until the mount ends it in the copy.
	Background daemons go on in both. A note in _errors_ says so each time. On
	*local* a copy holds only files.

*rename* _NAME_
	Open terminals, commands, forwards and _env_ stay as they are.

*always_on* *0*|*1*, *idle* _SECONDS_
	With *always_on 1* it never times out, and _errors_ notes the monthly cost if the
	rate is known. *idle* sets the idle timeout; 0 for none.

*snapshot* [_NAME_], *unsnapshot* _NAME_
	Save a running sandbox's state, by default under the time in UTC; or delete a
	snapshot, by its name or id. It holds what a *fork* does, and stays until you
	delete it or destroy the sandbox. A name that is taken gives EEXIST. Repeating a line
	that failed or was interrupted takes up its snapshot, with a note: for 5 minutes,
	or 10 seconds once that is known to be ready. The file
	_snapshots_ is a table: _name_, _id_, _state_, _created_at_, _expires_at_.

*restore* _SNAPSHOT_ _NAME_
	Make one new sandbox from a snapshot, with this one's present _env_. This one
	stays as it is, and need not run.

*forward*, *unforward*, *publish*, *unpublish*
	See PORTS.

*destroy* _NAME_
	Delete it and its data. _NAME_ must be its own directory name or id. It
	succeeds, and deletes _env_, only once the service has confirmed it. The service
	deletes its snapshots 24 hours later, and the mount cannot reach them meanwhile, so
	*restore* what you need first. If there may be any, _.miosa/errors_ has a note. On
	*local* they go at once.

*pty* _NAME_, *exec* _NAME_
	The same as *mkdir* in _pty/_ or _exec/_.

*adopt*
	List the work that another machine kept; see KEPT WORK.

# THE CHANNEL

At the first use of a terminal, a command, the guest's files, a port or a feed, the
mount starts *miosafs-guest* in one of the service's terminals. That connection, the
channel, carries all of them, and closes 30 seconds after the last has ended.

A break loses and repeats nothing. Reads and writes wait, _state_ stays _running_,
and _link_ reads _reconnecting_. After *reconnect* seconds they give ECONNRESET.
The channel never wakes a sandbox, and an idle terminal does not keep it awake.

_channel_ in the sandbox's _status_ is _closed_, _opening_, _open_, _reconnecting_,
_off_ or _unavailable_. The last means that the program cannot run there, or that
the terminal changes bytes; _channel_reason_ says which, and so does one note in
_errors_. That sandbox then takes the *plain path*, as with *channel=off*: a request
for each thing, which a break ends. What needs the channel gives ENOTSUP.

The cause may pass, so the first use after a minute tries the channel again. That
wait doubles each time, up to 32 minutes. A resume ends it, and so does writing
*resume* while the sandbox runs. Commands also take the plain path for 5 minutes
after the service has refused a terminal.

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

The figures come from a short command in the guest, which needs only a POSIX
shell and *df*. It runs only for a read, and only if the sandbox was seen running
in the last 2 seconds. Readers within *metrics_ttl* share it. CPU use is measured
since the last sample if that is 0.2 to 10 seconds old, and else over 200 ms.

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
:  The service gave no answer about it, or there is no feed

A reset, a gateway's error, the rate limit and a broken channel say nothing about
the sandbox, so they give _unknown_. When no sample comes, the mount asks the service
for the sandbox's state, and says _unresponsive_ only if that is answered.

_metrics.json_ has the same keys, with null for what is left out.

_.miosa/metrics.prom_ is for Prometheus. It has _miosa_service_up_ and, for each
sandbox, gauges named _miosa_sandbox\_..._ with the labels _sandbox_ and _id_:
state, size, time left, health, cost, rate, and the last sample with its age. It
takes no sample itself, unless the mount has *probe_all*: then it takes as many as
half the rate budget and 4 seconds allow, the oldest first.

# WATCHING

_watch_ is a link to a directory that is not listed, so that *find* and *tar* stay
out of its endless files. *grep -r* finds them empty.

_watch/metrics_
	The object of _metrics.json_, a line a second. The guest sends this *feed*
	unasked over the channel, so only its start is activity, and the sandbox
	falls asleep on time. When there are no samples, one line says why, such as
	_health_ _asleep_, and the stream goes on when they come again. It ends with
	the sandbox. A reader that is 32 lines behind loses the oldest. While a feed
	runs, _metrics_ shares its samples.

_watch/events_, _.miosa/watch/events_
	A line of JSON for each event from the open on, of the sandbox or of all:
	_time_, _sandbox_, _id_, _event_, and the keys below, which may be null. Other
	clients' changes show within 5 seconds, in an account of up to 1200 sandboxes;
	one that is undone within that time may be missed.

[[ _created_
:< _name_, _state_, _size_
|  _state_
:  _state_, _previous_state_
|  _renamed_
:  _name_, _previous_name_
|  _destroyed_
:  None. The sandbox's own stream ends
|  _health_
:  _health_, _previous_health_, _reason_; while it is sampled
|  _terminal_ended_, _command_ended_
:  _name_, _state_, _exit_code_, _reason_; for this mount's
|  _overflow_
:  None. The reader was 4096 events behind, and missed the oldest

With the option *watch_all*, every running sandbox has a feed. _metrics_,
_.miosa/sandboxes_ and _metrics.prom_ are then fresh, and cost no request and no
activity. They never probe: where there is no feed, the figures are left out, and
_reason_ says why.

Each feed takes one of the service's terminals. At the account's limit on those, a
feed gives its own up for this mount's terminals, commands and files, and says so in
_errors_; no feed then starts for a minute. It cannot do so for other clients.

_.miosa/sandboxes_
	A table: _name_, _id_, _state_, _size_, _timeout_remaining_sec_, _health_,
	_cpu_pct_, _mem_pct_, _disk_pct_. It takes no sample, and shows none that is
	over 5 seconds old.

_processes_
	A table of up to 1000, the busiest first: _pid_, _cpu_pct_ (of one CPU),
	_mem_bytes_ (resident), _command_ (its first 255 bytes). Over an open channel it
	is measured for a quarter of a second, which is activity; else, or with
	O_NONBLOCK, it is the service's list. A sleeping sandbox has only the header.

_usage_
	_runtime_sec_, _cost_cents_, _rate_cents_per_hour_ (in its present state),
	_network_in_bytes_, _network_out_bytes_: the service's own figures, where it
	gives them. Cents may have decimals. It is empty on *local*.

_.miosa/usage_
	_running_, _rate_cents_per_hour_ (of the running sandboxes together; left out
	unless each has given its own), _cost_cents_ (this month; left out if the service
	lists no cost, or may have cut its list short), _credit_cents_.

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

It reads as sorted, shell-quoted assignments. It takes .env files, with *export*,
quotes (', " or `), values of several lines, comments, CRLF and a BOM. Only
_PATH_ is expanded, and comments are dropped. A *#* starts a comment only after a space
or a closing quote. Within double quotes, the shell's backslash escapes and
\\n, \\r and \\t apply. It holds 64 KiB.

In _PATH_, however it is quoted, _$PATH_ and _$HOME_ mean the guest's own, as in
_PATH=$HOME/bin:$PATH_. So do _${PATH}_, _${HOME}_, and a directory that is _~_ or
begins with _~/_. The rest is text. A terminal expands them after its login, and
_$HOME_ follows _env_ if that sets _HOME_.

A value that agent-browser 0.41.2 would refuse or misread, such as _15min_,
_AGENT_BROWSER_HEADED=off_ or _AGENT_BROWSER_SESSION=a/b_, is refused, as are
_AGENT_BROWSER_DAEMON_ and _AGENT_BROWSER_DASHBOARD_. A refusal undoes
everything written since that open.

A doubtful change is made, with a note in _errors_:

- a value that dotenv would read otherwise, or that is not UTF-8;
- a _${NAME}_ outside single quotes, or a *$* or *~* in _PATH_, that stays text;
- a misspelt name, or two settings that agent-browser refuses together;
- a setting that a running browser ignores until *agent-browser close*, such as
  the idle timeout;
- a setting that relaunches the browser and blanks its page, or selects another;
- the loss of the idle timeout.

The service never gives values back, so they are kept in *state_dir*. Mounts that
share it share them; other machines and running terminals do not see them.

A variable that is changed at the service reaches the next terminal or command, if
the guest's user can read _/etc/miosa/identity.env_. Otherwise it does once the
channel has connected again.

# TERMINALS

```
exec 3<>pty/new                         # lasts until the last close
dir=$(dirname "$(readlink /dev/fd/3)")
echo 'uname -s; exit 3' >&3
cat <&3; cat "$dir/wait"

mkdir pty/py                            # lasts until rmdir or unmount
echo python3 > pty/py/data; cat pty/py/reply
echo '6 * 7' > pty/py/data; cat pty/py/reply
```

_pty/new_ is a link to another unused _N/data_ each time. Opening that starts a
login shell in _/workspace_, at 120 by 30 with _TERM=screen-256color_, and
returns when it is connected. An open that is write-only, or read-only and
non-blocking, starts nothing and fails with ENXIO. The directory outlives the last
close by a minute.

On the channel, a named terminal is the same shell after *pause* and *resume*;
meanwhile its _link_ reads _reconnecting_, and input waits. A pause ends a numbered
one, and any on the plain path, and *stop* ends all. Such a terminal is _lost_:
remove it, and make a new one.

*mkdir* does not wait for the start; _data_, _screen_ and _reply_ do. A name may
not begin with a digit, a dot or a dash. *mkdir* and a read-write open resume a
sleeping sandbox, also one that this mount is still pausing. *miosafs attach* gives a person a real terminal: see
*miosafs*(1).

_data_
	Raw input and output. Each open reads from the start of the scrollback and
	misses nothing: once the scrollback is full, the slowest reader holds the
	terminal back. With no reader, old output is dropped. After the last byte
	comes end of file, and writing gives EPIPE. If the connection was lost, both
	give ECONNRESET. A rename onto it that begins or ends with the scrollback is an
	edit tool's, and gives EINVAL.

_resize_
	_132 43_ (columns first), _132x43_ or _rows=43 cols=132_; each 2 to 1000. It
	takes effect in order with the input. _pty/resize_ does the same for the one
	terminal of this sandbox that the writer has open. Without the channel, bash
	may undo a resize that reaches the service just as it prepares a prompt.

_status_
	_state_ (_starting_, _running_, _exited_, _closed_, _lost_ or _failed_),
	_exit_code_, _reason_, _last_error_ (the reason and its cure, if it failed or
	was lost), _started_at_, _cols_, _rows_, _bytes_in_, _bytes_out_,
	_bytes_dropped_ (output that left the scrollback unread), _held_back_, _kept_
	and _link_ (_up_, _reconnecting_ or _detached_). While it runs on the channel
	and its link is up, also _foreground_ (the name of the program that has the
	terminal) and _in_shell_ (1 if that is the terminal's own shell and it has no
	suspended job, else 0).

_wait_
	Blocks until the end, then reads as the exit status or _unknown_.

_screen_
	The screen as plain text, also for full-screen programs. If more than a
	scrollback of output came since the last read, what was drawn before that is
	missing; most programs redraw on _keys C-l_.

_reply_
	The output since the previous input's reply, as plain text, without the
	prompt that it continues. It waits for
	something beyond the echo, then for quiet, up to a deadline. A second read
	gives the same reply, and whatever has come since. With O_NONBLOCK it does not
	wait. Quiet is no proof that a program has finished: use _exec/_ for that.

_log_
	The raw scrollback, at once.

_modes_
	Escape sequences that set the modes in force at the start of the scrollback:
	the alternate screen, the mouse, the keyboard's modes, a scrolling region and
	the like. It is empty until output has been dropped. Send it to a real terminal before _log_ or
	_data_, as *attach* does. _screen_ and *keys* allow for it by themselves.

_ctl_
	*keys* _KEY_... presses keys. A key is one character, or a name in any case:
	_Enter_, _Esc_, _Tab_, _Space_, _Backspace_, _Del_, _Ins_, _Up_, _Down_, _Left_,
	_Right_, _Home_, _End_, _PgUp_, _PgDn_, _F1_ to _F12_. _Ctrl+_, _Alt+_ and _Shift+_
	may come first, also with a dash. The names of *tmux*(1) and of browsers work
	too, such as _C-c_, _^C_, _BSpace_, _Return_ and _ArrowUp_. A character keeps its
	case: _Alt+X_ is not _Alt+x_.

	*quiet* _MS_ (500) and *deadline* _MS_ (10000) tune _reply_. *hangup* ends the
	terminal; *remove* also removes its directory. For *keep* and *unkeep*, see KEPT
	WORK.

	*stay* makes a numbered terminal outlast its last close and a pause, as a named
	one does: until *rmdir*, *remove* or the unmount. Once it has ended and nobody
	has it open, its directory goes after a minute.

Programs ask a terminal questions: where the cursor is, its size, status, kind,
version and colours. While _data_ is open for reading, that reader must answer, as
*attach* does. Otherwise the mount answers. An answer is input, so it stops after
1000 answers, or 10 minutes after you last typed or read _screen_ or _reply_
(without O_NONBLOCK), and says so in _errors_. The next such read answers a
program that still waits.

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
	resumed, and _/workspace_ is made if it is missing. Write it again to run it
	again; during a run that gives EBUSY.

	Its background children live on. What they print is passed on for up to a
	second after its end, or for longer with *pipe*. If one still has the output
	open then, the rest is dropped, and _status_ has _output_left_open 1_.

	The plain path needs *base64*, *dd* and *setsid*, which BusyBox has too. There
	the script is put in _/tmp_, _/var/tmp_ or _/dev/shm_. If none has room, a short
	one still runs, from a pipe, so that it can make room; it may then have the
	variable _MIOSAFS_RUN_, by which *kill* finds it. Input needs room in _/tmp_, and
	so does a long script: over about 55 KiB with _env_, or 1 KiB on SOMA.

_stdin_
	Reads as empty. A run uses it if it was opened for writing since the run
	before; otherwise its input is _/dev/null_. What is written before _cmd_ waits
	in *state_dir*, up to 1 GiB, and further writes add to it. If one failed, the
	run does not start. During the run it is a pipe, whose last close is end of
	file; once the command has closed it or ended, writing gives EPIPE. On the
	plain path it must be closed before _cmd_ is written, and holds 500 MB.

_result_
	_state_, _exit_code_ and _reason_ as in _status_, _bytes_omitted_, an empty
	line, and the last 16 KiB of both outputs in the order of their arrival. That
	is valid UTF-8 with no escape sequence or control character but tabs and
	newlines; a carriage return ends a line. It waits for the run to end, up to
	the *deadline*; not at all before the first run, or with O_NONBLOCK.

_stdout_, _stderr_
	Exact and live, and whole for late readers too. They are kept in
	*state_dir*, up to 1 GiB each; a command that prints more is killed. Before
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
	*timeout* _SECONDS_ (3600, at most 86400) limits each run; during a run it can
	only be shortened. *deadline* _MS_ (10000) tunes _result_. *remove*, like
	*rmdir* and unmounting, kills it and removes the directory.

	*kill* ends it and its children, but for daemons that have left its session.
	*kill* _SIGNAL_ sends that name or number to its process group, once it has
	started.

	*pipe* makes later runs' _stdout_ and _stderr_ pipes, with no spool and no
	cap. Each has one reader at a time, who takes the bytes, and holds the
	command back; a second gets EBUSY. With no reader, the command waits. After
	the script's end, the run goes on until its children have closed the output, or
	have printed nothing for 3 seconds. A signal, *kill* or the *timeout* ends that
	wait, and the status is the script's own. A script that was sent a signal gets
	only the usual second.

	*nowake* makes later runs fail with 125 if the sandbox sleeps. If a dead link
	hid that, the run is _lost_.

	*tie* removes the directory when the last reader of _stdout_ closes that, as
	when it is killed.

A running command keeps its sandbox awake until it ends or times out. On the plain
path it does not: if the sandbox's timeout passes, the run is _lost_ and _reason_
says so, so write *extend* before long work.

On the SOMA runtime, the plain path runs one command at a time, for at most 3600
seconds and about 750 KiB of output. Other commands wait their turn for up to their
*timeout*; meanwhile _metrics_, _workspace/_ and *kill* find it busy. The end of
each, and of each sample, kills the terminal and all background children. The
channel has none of these limits.

# KEPT WORK

```
mkdir exec/train; echo keep > exec/train/ctl
echo ./train.sh > exec/train/cmd
umount ~/miosa      # later, after mounting again:
cat exec/train/wait exec/train/stdout
```

*keep*, in the _ctl_ of a named terminal or a command, lets it outlive an unmount,
a crash, an outage of any length and a *pause*. *unkeep* undoes that, and *rmdir*
ends it for good. A running command can be kept until it has printed 8 MiB, and one
with *pipe* cannot be.

A kept command's output and status are on the guest's disk until *rmdir*, so they
outlast a *stop* or the sandbox's timeout, if the sandbox is persistent. A run that
was ended that way is _lost_. Its files have the output so far, and _stdout_ and
_stderr_ then give ECONNRESET. A terminal does not outlast a stop.

If the guest's disk cannot take a kept command's output, _errors_ has a note, and
_save_error_ in _status_ says why while it runs. The command goes on, and waits for room
once 16 MiB are unsaved. One whose status is known and whose output is not whole is
_lost_, with an _exit_code_.

Later mounts with the same *state_dir* list it, and attach when one of its files is
opened. That wakes nothing: in a sleeping sandbox it gives EHOSTDOWN, and _status_
has _link detached_ and no _state_. *grep -r*, *tar* and an *ro* mount attach nothing.
*adopt*, in the sandbox's _ctl_, lists what other machines kept; a name that is taken
gets _~ID8_. The last mount to attach has it. In the earlier one it is _lost_ until
the next *adopt*, and *rmdir* there removes only the directory.

Unmounting waits up to twice *timeout* for the guest to take kept work's input.
Input that is dropped then, or after an outage longer than *reconnect*, gets a note
in _errors_, and its writer gets ECONNRESET.

## The sandbox's timeouts

With no mount attached nothing keeps the sandbox awake. So when a kept command starts,
or a running one is kept, the mount raises the sandbox's timeout and its idle timeout
to the time that the run has left, where they are shorter. A note in _errors_ gives the
old and the new value and, if the rate is known, what running unused for that long
costs. Nothing is raised for a terminal, or with *always_on*: write *keep* again after
*always_on 0*.

A mount with the same *state_dir* restores them once it sees that the run has ended or
is not kept any more, that its *timeout* has passed, or that the sandbox has stopped.
With several runs, the longest counts. This wakes no sandbox and attaches nothing, and
an *ro* mount does not do it. *A run that ends early leaves its sandbox running, and
billed, until the raised timeout passes or you open one of the run's files.* So give it
a *timeout* no longer than it needs.

A timeout that you or another client set meanwhile stays as it was set. A *fork* or
*restore* gets the source's own timeouts in place of raised ones. If it still has longer
ones than its source, as from an older snapshot, its _errors_ has a note.

*keep* and *unkeep* of a running command wait for the change, and so does unmounting.
If it fails, that write fails, but the command is kept or unkept all the same. Any other
failure goes to _errors_ and _last_error_. The mount tries again for 45 minutes, and
whenever the sandbox's state changes.

# PORTS

```
echo forward 3000 > ctl; curl localhost:3000
exec 3<>tcp/3000; printf 'GET / HTTP/1.0\\r\\n\\r\\n' >&3; cat <&3
echo publish 3000 > ctl; cat ports
```

Connections go over the channel to the guest's loopback, IPv4 or else IPv6. They
survive a break, and wake nothing. One that is lost, also as the sandbox falls asleep,
is reset.

*forward* _PORT_ [_LOCAL_ [*any*]], *unforward* _PORT_
	Listen on this machine's loopback until the unmount, at _LOCAL_ (default _PORT_;
	0 picks a free one). A taken one gives EADDRINUSE. A port has one forward:
	another *forward* moves it, or changes who may connect. Each direction of a
	connection can be closed by itself.

	Only the mount's owner and root can connect. With *any*, every user of this
	machine can, as with *ssh -L*.

	The kernel does not tell whose a closed connection was. So without *any*, a
	client that sends and closes at once, such as _echo x > /dev/tcp/127.0.0.1/3000_,
	is usually refused, even if it is the owner's. _errors_ gets one line for all such
	clients of a forward, and one for each other user that was refused.

	A *local* sandbox shares this machine's network, so with _LOCAL_ equal to
	_PORT_ nothing listens: the port is here already, for every user.

_tcp/PORT_
	Each read-write open is one connection, which is a stream; any other open gives
	ENXIO. It gives ECONNREFUSED if nothing listens. What was written still arrives
	after the close. _tcp/_ lists as empty.

*publish* _PORT_ [*public*], *unpublish* _PORT_
	The service's preview URL for a running sandbox, which outlasts the mount. It is
	private unless you write *public*; if the service does otherwise, it is removed and
	the write fails. *Any visitor to a public URL wakes the sandbox and keeps it
	running, which is billed*; a note in _errors_ says so. *unpublish* removes all of
	that port's, also in a sleeping sandbox. On *local*, *publish* gives ENOTSUP.

_ports_
	A table: _port_, _process_ (which listens there), _local_ (the forward's port),
	_url_, _visibility_. Only a running sandbox is asked what listens.

# WORKSPACE

_workspace_ and _rootfs_ are links to directories that are not listed, so that
*find*, *grep -r* and *rm -rf* of a sandbox stay out of them. They behave as the
guest's own disk does, seen from one round trip away. On a sleeping sandbox every
call gives EHOSTDOWN.

An open file is an open file in the guest, with the guest's user's rights. Writes
go into its inode within a second, and a close waits for them and reports a
failure. A save of up to 1 MiB arrives in one piece; to replace a larger file
atomically, write a temporary and rename it. *fsync* reaches the guest's disk, and
*snapshot*, *fork*, *pause* and *stop* first sync what the mount has written.

The guest's changes show after one trip, with no inotify event, and always before
any output that follows them. Your writes arrive before any command, keystroke or
bytes to a port that follow them.

*flock* and *fcntl* locks exclude the guest's processes too. SQLite works from both
sides, except in WAL mode, where the second side gets an error. Hard links, holes
and *copy_file_range* work.

With *write_behind*, changes return at once, and a failure shows at the next *fsync*
or command. They are in a journal first, and never replace what the guest has
changed since. What cannot be delivered is kept in _unsaved/_ under *state_dir*.

_rootfs_ needs the channel. A guest's link that leaves the workspace leads into it,
and none leads to this machine's files. Devices and FIFOs give ENXIO. On the plain
path files move whole, up to 500 MB, at a request or more each, and a lock gives
ENOLCK.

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
|  EHOSTDOWN
:  The sandbox is not running
|  EDQUOT
:  A limit of the plan, too many terminals, or no credit
|  EBUSY
:  The rate limit or a busy sandbox lasted to the deadline, the command still runs, or the guest changed a file before a write behind arrived
|  ETIMEDOUT
:  No answer came by the deadline
|  EHOSTUNREACH
:  The service cannot be reached; this comes at once in a known outage
|  ECONNRESET
:  The connection of a terminal, a command or a port was lost
|  ENOTSUP
:  It needs the channel, which is off or unavailable; or the runtime lacks it
|  ENOLCK
:  A lock in _workspace/_ needs the channel
|  ESTALE
:  An open file could not be found again in the guest
|  EIO
:  Anything else from the service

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
