#include "miosafs/base/fault.h"

#include <errno.h>
#include <stdarg.h>

bool fault_set(struct fault *fault, int code, const char *cure, const char *cause_format, ...) {
    /* Built aside: the arguments may point into `fault`. */
    struct fault made = {.code = code};
    va_list arguments;
    va_start(arguments, cause_format);
    g_vsnprintf(made.cause, sizeof made.cause, cause_format, arguments);
    va_end(arguments);
    g_strlcpy(made.cure, cure, sizeof made.cure);
    *fault = made;
    return false;
}

bool fault_set_disk(struct fault *fault, int code, const char *action) {
    const char *cure = code == ENOSPC || code == EDQUOT
                           ? "free some space on the disk that holds state_dir"
                           : "check state_dir and its permissions";
    return fault_set(fault, code, cure, "%s: %s", action, g_strerror(code));
}

void fault_doubt_outcome(struct fault *fault) {
    g_strlcpy(fault->cure, "it may have taken effect: look before you repeat it",
              sizeof fault->cure);
}

int fault_errno_of(const GError *error) {
    static const int codes[] = {ENOSPC, EACCES, EPERM,  EROFS,  ENOENT, ENOTDIR,
                                EISDIR, ELOOP,  EMFILE, ENOMEM, EEXIST, ENAMETOOLONG};
    for (size_t i = 0; i < G_N_ELEMENTS(codes); i++) {
        if (g_error_matches(error, G_FILE_ERROR, (int)g_file_error_from_errno(codes[i])))
            return codes[i];
    }
    return EIO;
}
