#include "miosafs/core/kept/recover_timeouts.h"

#include "miosafs/core/lifecycle/timeouts.h"
#include "miosafs/core/session/records.h"

#include <unistd.h>

/* A sandbox that is not listed may be another account's. */
void recover_timeouts(struct account *account) {
    g_autofree char *root = g_build_filename(account->settings.state_dir, TIMEOUTS_DIRECTORY, NULL);
    g_autoptr(GDir) records = g_dir_open(root, 0, NULL);
    for (const char *id; records && (id = g_dir_read_name(records));) {
        g_autofree char *path = g_build_filename(root, id, NULL);
        struct sandbox *sandbox = account_find_id(account, id);
        if (sandbox)
            timeouts_reconcile(sandbox, NULL);
        else if (*id != '.' && records_is_ancient(path))
            unlink(path);
    }
}
