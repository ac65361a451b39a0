#include "miosafs/local/error.h"

#include <stdarg.h>

bool refuse(struct local_error *error, unsigned status, const char *code, const char *format, ...) {
    error->status = status;
    error->code = code;
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return false;
}

bool refuse_errno(struct local_error *error, int code, const char *action) {
    return refuse(error, 500, "INTERNAL_ERROR", "%s: %s", action, g_strerror(code));
}
