/* .miosa/help. The files and verbs in it come from the tables. */
#include "miosafs/fs/ctl.h"

static const char idioms[] =
    "\nIn a sandbox's directory:\n"
    "  cat metrics                  live CPU, memory and disk; this resets its idle timer\n"
    "  echo A=1 >> env              for new terminals and commands; > drops the other variables\n"
    "  cp in.txt workspace/         the guest's /workspace\n"
    "  mkdir exec/j; echo make > exec/j/cmd       run a script, once for each write of cmd\n"
    "  cat exec/j/wait exec/j/stdout exec/j/stderr; rmdir exec/j       wait: the exit status\n"
    "  mkdir pty/t; echo python3 > pty/t/data     a terminal, until rmdir; end lines with \\n\n"
    "  cat pty/t/reply              its answer, as plain text; screen: what a person would see\n"
    "  exec 3<>pty/new; echo 132 43 > pty/resize  a terminal as a pipe, until it is closed\n"
    "  echo pause > ctl             cat any ctl for its verbs; a write returns when it is done\n"
    "  tail -n 1 errors             why a call failed, and the cure\n"
    "Write whole files, directly or by a temporary and a rename. ls and find cost nothing.\n"
    "Starting a terminal or command resumes a sleeping sandbox, and running time is billed.\n"
    "\nSurprises:\n"
    "  data, stdout, stderr and wait block; log and status never do. cp -a blocks on them too.\n"
    "  Closing data sends no end of file: write `keys C-d` to ctl. Scripts belong in exec/.\n"
    "  Each open of data replays the scrollback; one that is never read holds the terminal back.\n"
    "  On streams use cat, not tail -f; timeout, not bash's read -t; and socat -t 60.\n"
    "  Unmounting, also by an automount idle timeout, ends terminals and commands.\n"
    "More: man 7 miosafs\n";

static void describe(GString *out, const char *path, const struct directory *directory) {
    const struct verb *verb = NULL;
    g_string_append_printf(out, "%-12s", path);
    for (const struct entry *entry = directory->entries; entry->name; entry++) {
        g_string_append_printf(out, " %s%s", entry->name, entry->directory ? "/" : "");
        if (entry->verbs)
            verb = entry->verbs;
    }
    for (const char *lead = "\n               ctl:"; verb && verb->name; verb++, lead = ",") {
        g_autofree char *usage = g_strjoin(" ", verb->name, verb->usage, NULL);
        g_string_append_printf(out, "%s %s", lead, usage);
    }
    g_string_append_c(out, '\n');
}

GBytes *help_text(const struct place *place G_GNUC_UNUSED) {
    GString *out = g_string_new("miosafs: each directory at the top is a sandbox.\n\n");
    describe(out, ".miosa/", &mount_directory);
    describe(out, "SANDBOX/", sandbox_entry.directory);
    describe(out, "  pty/", &pty_directory);
    describe(out, "  pty/NAME/", &terminal_directory);
    describe(out, "  exec/NAME/", &command_directory);
    return g_string_free_to_bytes(g_string_append(out, idioms));
}
