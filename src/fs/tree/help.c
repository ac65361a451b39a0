/* .miosa/help: all that a tool needs which can only read and write whole files. */
#include "miosafs/core/browser/verbs.h"
#include "miosafs/fs/ctl.h"

/* A mount case runs the ten lines, in this sequence. */
static const char introduction[] =
    "The ten most common tasks, from the top of the mount:\n"
    "  cat .miosa/sandboxes                                   # list the sandboxes\n"
    "  echo create box > .miosa/ctl                           # make one; billed while it runs\n"
    "  echo WHO=world >> box/env                              # set a variable for new work\n"
    "  echo 'echo hello $WHO' > box/workspace/hi.sh           # write a file; cat reads one\n"
    "  echo exec j > box/ctl; echo sh hi.sh > box/exec/j/cmd  # run a command\n"
    "  cat box/exec/j/result                                  # its exit status and output\n"
    "  echo pty t > box/ctl; echo pwd > box/pty/t/data; cat box/pty/t/result # use a terminal\n"
    "  cat box/metrics                                        # health, CPU, memory and disk\n"
    "  echo pause > box/ctl                                   # or: resume, stop, destroy box\n"
    "  cat box/errors                                         # why a call failed; newest last\n"
    "\nmiosafs: each directory at the top is a sandbox. Running time is billed.\n"
    "Read and write whole files. Listing costs nothing. Your own files belong in workspace/:\n"
    "anywhere else a new file is only a temporary, and does nothing until it is renamed.\n"
    "One write to a ctl may hold several verbs, one to a line. Reading a ctl explains its verbs.\n"
    "\nRun a command, in SANDBOX/:\n"
    "  mkdir exec/j                 or write `exec j` to ctl\n"
    "  echo make test > exec/j/cmd  a shell script, run in /workspace once for each write\n"
    "  cat exec/j/result            state, exit_code, an empty line, the last 16 KiB of output.\n"
    "                               It waits for the end, up to 10 s: while the state is\n"
    "                               starting or running, read it again\n"
    "  echo kill TERM > exec/j/ctl  asks it to end; a bare `kill` is SIGKILL\n"
    "  rmdir exec/j                 or write `remove` to exec/j/ctl\n"
    "\nUse a prompt, a debugger or a full-screen program:\n"
    "  mkdir pty/t                  or write `pty t` to ctl; a shell, until it is removed\n"
    "  echo python3 > pty/t/data    types it; end each line with a newline. Type ahead: one\n"
    "                               write can hold `gdb ./app`, `run` and `bt`. Never edit data\n"
    "  cat pty/t/result             the answer to that, once the program waits for input again\n"
    "  cat pty/t/screen             what a person would see, as in vim or less\n"
    "  echo keys Enter > pty/t/ctl  if a newline did not submit the line; also Ctrl+C, Esc, Up\n"
    "In result, `foreground` names the program. `waiting no` means that it is still busy after\n"
    "10 s: read again. `waiting secret` is a password prompt. `last_exit_code` is bash's $?, so\n"
    "it is your command's once bash is the foreground again. With ssh, tmux, node and gdb,\n"
    "half a second of silence counts as the answer.\n"
    "\nWait for a server, or follow long work, in exec/j/ or pty/t/:\n"
    "  echo until Listening > ctl   result returns once the output has exactly that text, also\n"
    "                               if it came earlier. Then undo it with a bare `until`\n"
    "  cat since/0                  as result, but from the start. It gives `next N`, and\n"
    "                               since/N has only the lines after that. Go on until it has\n"
    "                               answered and has no `bytes_left`. since/ is not listed\n"
    "  echo deadline 50000 > ctl    both then wait for up to 50 s; less shows progress sooner\n"
    "Both settings hold for later runs too, while offsets begin at 0 for each. `bytes_omitted`\n"
    "counts output that is not shown. `warning` means that memory, disk or CPU is nearly used up.\n"
    "\nUse a web page, in SANDBOX/browser/, if the sandbox has agent-browser:\n"
    "  echo open https://example.org > ctl   only this starts the browser\n"
    "  cat page                     the page as text, with a ref such as e2 on each control. It\n"
    "                               waits for earlier verbs, and shows a failure as last_error\n"
    "  printf 'fill e2 ada\\nclick e4\\n' > ctl   then read page again, for the new refs.\n"
    "                               `wait TEXT` waits for what a page adds later\n"
    "  text, console, screenshot.png   all of its text, its messages, and its picture\n"
    "  eval                         write JavaScript, then read its value\n"
    "\nThe rest:\n"
    "  workspace/                   the guest's files, while it runs. It is a link, to\n"
    "                               .workspace: list and search from workspace/, with its slash.\n"
    "                               Writes, locks and links act on the guest's own disk\n"
    "  rootfs/                      the same for its whole filesystem, such as rootfs/tmp/\n"
    "  metrics                      live CPU, memory and disk; this resets the idle timer\n"
    "  usage, processes             what it has cost, and what runs in it; .miosa/ has usage\n"
    "                               for the account, and all sandboxes in one table\n"
    "  ports, snapshots             tables. `forward 3000` in ctl brings that port to localhost;\n"
    "                               `snapshot good` saves its state, for `restore good NEW`\n"
    "  reverses                     a table. After `reverse 5432` in ctl, every program in the\n"
    "                               guest can use that port of this machine\n"
    "  env                          A=1 lines for new terminals and commands; a write replaces\n"
    "                               all of them, so edit it, or append with >>. Only PATH\n"
    "                               expands anything: PATH=$HOME/bin:$PATH\n"
    "  ctl                          write a verb, such as pause; reading it lists the verbs\n"
    "  exec 3<>pty/new              for a shell: a terminal as a pipe, until it is closed\n"
    "  exec 3<>tcp/3000             the same, for a connection to that port\n"
    "Starting a terminal or command resumes a sleeping sandbox, and a broken link only delays it.\n"
    "Before cmd, write any input to exec/j/stdin; and `keep` to exec/j/ctl if the command\n"
    "should outlive this mount. That raises the sandbox's timeouts to the command's, which is\n"
    "billed, until a mount sees its end.\n"
    "\nThese block, with no limit, so leave them alone:\n"
    "  wait                         until the end; read result\n"
    "  stdout, stderr               until there is more; you may get only what is there so far.\n"
    "                               Once result shows an exit_code, they are whole files\n"
    "  data, pty/new                the same; read result or screen\n"
    "  watch/metrics, watch/events  endless JSON lines; watching keeps no sandbox awake\n"
    "Only a signal, or the mount's option read_timeout, ends such a read; cp -a and tar block\n"
    "too. No other file does that. stat cannot know the size of those, or of result, since/,\n"
    "reply, screen, metrics, usage, the tables and browser/, so read them whole. A log is raw.\n"
    "\nWhen a call fails, the last line of errors says why, and the cure, unless the path was\n"
    "wrong. A write to ctl returns when the verb is done, but most file tools write by a rename,\n"
    "which returns at once. So after create, pause and the like, read the status beside that ctl\n"
    "until it shows the new state or a last_error, which stays until the next verb.\n"
    "A new sandbox is ready once it is listed and its status has `state running`.\n"
    "A command or terminal that cannot start has last_error in its own status.\n"
    "\nAll files and verbs:\n";

static const char surprises[] =
    "\nSurprises in a shell:\n"
    "  Closing data sends no end of file: write `keys Ctrl+D` to ctl. Scripts belong in exec/.\n"
    "  Each open of data replays the scrollback; one that is never read holds the terminal back.\n"
    "  On streams use cat, not tail -f; timeout, not bash's read -t; and socat -t 60.\n"
    "  For many small files, write `write_behind 1` to ctl; `write_behind 0` reports a failure.\n"
    "  Unmounting, also by an automount idle timeout, ends what is not kept.\n"
    "For ssh, scp and editors: miosafs ssh-config >> ~/.ssh/config, and then ssh SANDBOX.miosa\n"
    "More: man 7 miosafs\n";

static void append_verb(GString *out, bool is_first, const char *name, const char *usage) {
    g_autofree char *words = g_strjoin(" ", name, usage, NULL);
    g_string_append_printf(out, "%s %s", is_first ? "\n               ctl:" : ",", words);
}

static void describe(GString *out, const char *path, const struct directory *directory) {
    const struct verb *verbs = NULL;
    g_string_append_printf(out, "%-12s", path);
    for (const struct entry *entry = directory->entries; entry->name; entry++) {
        bool leads_to_directory = entry->directory || (entry->link && !entry->link_changes);
        if (!entry->is_unlisted)
            g_string_append_printf(out, " %s%s", entry->name, leads_to_directory ? "/" : "");
        if (entry->verbs)
            verbs = entry->verbs;
    }
    for (size_t i = 0; verbs && verbs[i].name; i++)
        append_verb(out, i == 0, verbs[i].name, verbs[i].usage);
    for (size_t i = 0; directory == &browser_directory && browser_verbs[i].name; i++)
        append_verb(out, i == 0, browser_verbs[i].name, browser_verbs[i].usage);
    g_string_append_c(out, '\n');
}

GBytes *help_text(const struct place *place G_GNUC_UNUSED) {
    GString *out = g_string_new(introduction);
    describe(out, ".miosa/", &mount_directory);
    describe(out, "SANDBOX/", sandbox_entry.directory);
    describe(out, "  pty/", &pty_directory);
    describe(out, "  pty/NAME/", &terminal_directory);
    describe(out, "  exec/NAME/", &command_directory);
    describe(out, "  watch/", &watch_directory);
    describe(out, "  browser/", &browser_directory);
    return g_string_free_to_bytes(g_string_append(out, surprises));
}
