miosafs(1)

# NAME

miosafs - mount MIOSA sandboxes as directories

# SYNOPSIS

*miosafs* _SOURCE_ _MOUNTPOINT_ [*-f*] [*-d*] [*-o* _OPTION_,...]++
*mount -t fuse.miosafs* _SOURCE_ _MOUNTPOINT_ [*-o* _OPTION_,...]++
*miosafs attach* _PATH_++
*fusermount3 -u* _MOUNTPOINT_

# DESCRIPTION

*miosafs* mounts an account, with a directory for each sandbox. *miosafs*(7)
describes the files.

The command returns once the key is checked and the mount answers. Otherwise it
prints one line with the cause and the cure, and mounts nothing. It does not
wait for a network that is down; once mounted, it recovers from outages.

Unmounting, SIGTERM, SIGINT and SIGHUP end all terminals and commands on the
service, which may take five times *timeout*. A second SIGINT cuts that short.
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
	Holds each sandbox's _env_, commands' output, and local sandboxes. The
	default is _$XDG_STATE_HOME/miosafs_, or else _~/.local/state/miosafs_.

*timeout=*_SECONDS_
	The time for one call to the service; default 15. A file transfer times out
	only when it makes no progress for this long.

*lifecycle_timeout=*_SECONDS_
	The time to create, fork, resume, pause, stop or destroy; default 180.

*keepalive=*_SECONDS_
	The time between pings on a terminal's connection; default 20.

*metrics_ttl=*_SECONDS_
	How long readers of _metrics_ share a sample; default 1, and may be 0.

*scrollback=*_BYTES_
	Output kept for each terminal, from 1K to 1G; default 1M.

*probe_all*
	Reading _.miosa/metrics.prom_ samples the running sandboxes. A scraper then
	keeps them awake, and billed.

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

. The file in *key_file=*. It holds the key alone, or a line
  _MIOSA_API_KEY=KEY_ among comments and other variables.
. *MIOSA_API_KEY*.
. _~/.miosa/config.toml_, where the miosa CLI saves a login. The profile is
  *profile=*, *MIOSA_PROFILE*, the file's _active_profile_, or _default_.
. _~/.miosa/config.json_, from the older CLI.

The server is the first of: a _URL_ as the source, *MIOSA_BASE_URL*,
*MIOSA_ENDPOINT*, the config file's, and the MIOSA service. A config file's key
goes only to that file's own server.

These files are UTF-8, of at most 64 KiB. One that other users can read gets a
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

# ATTACH

*miosafs attach* joins your terminal to one in a sandbox, through the mounted
files. _PATH_ is a sandbox or its _pty/new_, for a fresh terminal, or the
directory of an existing terminal. The window's size is followed. Ctrl-] leaves,
which ends a fresh terminal and lets a named one run on.

When piped input ends, a fresh terminal gets Ctrl-D whenever it falls quiet.

# ENVIRONMENT

*sudo*(8) and systemd pass on none of these by default.

*MIOSA_API_KEY*, *MIOSA_PROFILE*, *MIOSA_BASE_URL*, *MIOSA_ENDPOINT*
	See CREDENTIALS.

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
command line. *attach* returns the shell's status, 0 after Ctrl-], or 255 if it
failed.

# CAVEATS

A daemon that is killed outright leaves a mount that answers "Transport endpoint
is not connected". Clear it with *fusermount3 -uz*, or mount with *auto_unmount*.

The protocol follows the vendor's public documents and clients. It has not been
run against the live service.

# SEE ALSO

*miosafs*(7), *fusermount3*(1), *fstab*(5), *mount.fuse3*(8)
