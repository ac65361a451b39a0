miosafs(7)

# NAME

miosafs - the files of a mounted MIOSA account

# DESCRIPTION

```
.miosa/          help status errors ctl metrics.prom
SANDBOX/         metrics metrics.json env status status.json errors ctl
  pty/           new resize
    N/, NAME/    data resize status wait ctl screen reply log
  exec/
    NAME/        cmd stdout stderr status wait ctl log
  workspace/     the guest's /workspace
```

A running sandbox is billed, so *ls -lR*, *find* and *du* run nothing in it, and no
read wakes it. GNU *grep -r* ends by itself and starts no terminal. Reading _metrics_
or _workspace/_ runs a command in a running sandbox, which resets its idle timer.

Any blocked call ends on a signal. A call with a deadline rides out SIGCHLD,
SIGWINCH, SIGURG and SIGCONT. When a call fails, the last line of _errors_ says
why.

Names, formats and errno values stay as they are in later releases. Keys may be
added to a file.

## Kinds of file

*Snapshots*: _metrics\*_, _status\*_, _errors_, _help_, _screen_, _reply_, _log_, _wait_
	Each open has one content, and *fstat*(2) gives its size. A second read
	from offset 0 gets a new one. Before the first open, the size may show as
	4096. Most are lines of _key value_, with times in RFC 3339 UTC and sizes in
	bytes; a key whose value is not known is left out.

*Control files*: _env_, _resize_, _ctl_, _cmd_
	They read as snapshots. Bad input fails the *write*(2), so a shell sees it.
	Changing their mode, owner or times has no effect.

*Streams*: _data_, _stdout_, _stderr_
	They block as pipes do, and follow O_NONBLOCK and *poll*(2). Each open has
	its own position. Their size is 4096 until the output is whole, which misleads
	*cmp -s*, *diff -q* and Node.js's _readFile_, so read _wait_ first. Opened
	after that, _stdout_ and _stderr_ are ordinary files that can seek, and the
	size of _data_ is its length rounded up to whole pages.

A _ctl_ takes one verb a line, and reads as a list of its verbs. Each write must
hold whole lines, of under 4096 bytes in all. All are checked before the first
runs, and a failure stops the rest. Comments begin with *#*.

## Writing by rename

A new file beside a writable one is a temporary, held in memory. Renaming it
onto the writable file writes its content there, so *sed -i* and editors work.
The rename fails on bad input, and the temporary then stays. A verb that needs
the service runs after the rename, and reports a failure only to _errors_. A
temporary that is still there after 10 seconds gets a note in _errors_, as it
may be a misspelt name. The files cannot be renamed or removed, so *sed -i.bak*
fails, and so does *mv* from another filesystem: use *cp*.

# SANDBOXES

A sandbox's directory has the sandbox's name. It has the first 8 characters of
the id instead if the name is missing, is over 200 bytes, begins with *.* or *-*,
or holds a slash or a control character. Sandboxes that share a name each become
_NAME~ID8_. The full id is always there too, as a link that is not listed.

Changes by other clients appear within 5 seconds. A destroyed sandbox leaves the
listing, but its files can be opened for another minute. *mkdir*, *rmdir* and
*mv* are refused here; use the verbs below.

_status_
	_id_, _name_, _state_, _ready_, _size_, _cpu_count_, _memory_bytes_,
	_disk_bytes_, _template_, _runtime_, _persistent_, _always_on_,
	_timeout_sec_, _idle_timeout_sec_, _timeout_remaining_sec_, _created_at_.

_status.json_
	The service's own object.

_.miosa/status_
	_version_, _server_, _link_ (_up_, _down_ with a _reason_, or _key_refused_),
	_rate_limit_, _rate_remaining_, and the counts _requests_, _sandboxes_,
	_terminals_, _commands_ and _pending_cleanups_.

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
	processes, and the service keeps them for 30 minutes.

*extend* _SECONDS_
	Replace the sandbox's timeout; 1 to 86400.

*fork* _NAME_
	Copy a running sandbox, and its _env_.

*destroy* _NAME_
	Delete it and its data. _NAME_ must be its own directory name or id.

*pty* _NAME_, *exec* _NAME_
	The same as *mkdir* in _pty/_ or _exec/_.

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
:  It runs, but the command failed or took over 5 seconds
|  _asleep_
:  It is paused, stopped or starting
|  _failed_
:  Its state is _error_ or _destroyed_
|  _unknown_
:  The service cannot be asked

_metrics.json_ has the same keys, with null for what is left out.

_.miosa/metrics.prom_ is for Prometheus. It has _miosa_service_up_ and, for each
sandbox, gauges named _miosa_sandbox\_..._ with the labels _sandbox_ and _id_:
state, size, time left, and the last sample with its age. It takes no sample
itself, unless the mount has *probe_all*: then it takes as many as half the
rate budget and 4 seconds allow, the oldest first.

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
quotes, values of several lines, comments, CRLF and a BOM. Nothing is expanded,
and comments are dropped. Within double quotes, the shell's backslash escapes and
\\n, \\r and \\t apply. It holds 64 KiB.

A value that agent-browser would misread, such as _15min_ or
_AGENT_BROWSER_HEADED=off_, is refused, as are _AGENT_BROWSER_DAEMON_ and
_AGENT_BROWSER_DASHBOARD_. A refusal undoes everything written since that open.
A doubtful change is made, with a note in _errors_: a misspelt name, a setting
that a running browser ignores, a *$* in _PATH_, or the loss of the idle timeout.

The service never gives values back, so they are kept in *state_dir*. Mounts that
share it share them; other machines and running terminals do not see them.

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

*mkdir* does not wait for the start; _data_, _screen_ and _reply_ do. A name may
not begin with a digit, a dot or a dash. *mkdir* and a read-write open resume a
sleeping sandbox. *miosafs attach* gives a person a real terminal: see
*miosafs*(1).

_data_
	Raw input and output. Each open reads from the start of the scrollback and
	misses nothing: once the scrollback is full, the slowest reader holds the
	terminal back. With no reader, old output is dropped. After the last byte
	comes end of file, and writing gives EPIPE. If the connection was lost, both
	give ECONNRESET.

_resize_
	_132 43_ (columns first), _132x43_ or _rows=43 cols=132_; each 2 to 1000. It
	takes effect in order with the input. _pty/resize_ does the same for the one
	terminal of this sandbox that the writer has open.

_status_
	_state_ (_starting_, _running_, _exited_, _closed_, _lost_ or _failed_),
	_exit_code_, _reason_, _started_at_, _cols_, _rows_, _bytes_in_, _bytes_out_,
	_bytes_dropped_ (output that left the scrollback unread) and _held_back_.

_wait_
	Blocks until the end, then reads as the exit status or _unknown_.

_screen_
	The screen as plain text, also for full-screen programs. If more than a
	scrollback of output came since the last read, what was drawn before that is
	missing; most programs redraw on _keys C-l_.

_reply_
	The output since the previous input's reply, as plain text. It waits for
	something beyond the echo, then for quiet, up to a deadline. A second read
	gives the same reply, and whatever has come since. With O_NONBLOCK it does not
	wait. Quiet is no proof that a program has finished: use _exec/_ for that.

_log_
	The raw scrollback, at once.

_ctl_
	*keys* _KEY_... presses keys by their names in *tmux*(1), such as _C-c_, _Up_
	and _Enter_. *quiet* _MS_ (500) and *deadline* _MS_ (10000) tune _reply_.
	*hangup* ends the terminal; *remove* also removes its directory.

# COMMANDS

```
mkdir exec/test
echo 'make check' > exec/test/cmd
cat exec/test/stdout; cat exec/test/wait; rmdir exec/test
```

_cmd_
	A script of up to 64 KiB. It runs once, at the last close, with *sh* or its
	own *#!* line, in _/workspace_, with _env_ and no input. A sleeping sandbox is
	resumed. Its background children live on; what they print more than a second
	after its end is dropped. Write it again to run it again; during a run that
	gives EBUSY. The guest needs *base64*, *dd*, *mkfifo* and *setsid*, which
	BusyBox has too.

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
	_state_ (_idle_ before the first run), _exit_code_, _reason_, _started_at_,
	_bytes_out_, _stdout_bytes_ and _stderr_bytes_.

_ctl_
	*timeout* _SECONDS_ (3600, at most 86400) limits each run; during a run it can
	only be shortened. *kill* ends it and its children, but for daemons that have
	left its session. *remove*, like *rmdir* and unmounting, kills it and removes
	the directory.

# WORKSPACE

_workspace_ is a link to a directory that is not listed, so that *find*,
*grep -r* and *rm -rf* of a sandbox stay out of it. Files move whole: an open
fetches, and a close stores. On a sleeping sandbox every call gives EHOSTDOWN.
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
:  The key is refused or lacks a scope, or the file is read-only
|  ENOENT
:  There is no such sandbox
|  EEXIST
:  The name is taken
|  EHOSTDOWN
:  The sandbox is not running
|  EDQUOT
:  A limit of the plan, too many terminals, or no credit
|  EBUSY
:  The rate limit lasted to the deadline, or the command still runs
|  ETIMEDOUT
:  No answer came by the deadline
|  EHOSTUNREACH
:  The service cannot be reached; this comes at once in a known outage
|  ECONNRESET
:  A terminal's or a command's connection was lost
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
- Terminals and commands end with the mount, also when an automounter unmounts it
  for being idle.

# SEE ALSO

*miosafs*(1), _.miosa/help_ in any mount
