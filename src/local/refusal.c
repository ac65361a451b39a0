#include "miosafs/local/refusal.h"

#include <stdarg.h>

bool refuse(struct refusal *refusal, unsigned status, const char *code, const char *format, ...) {
    refusal->status = status;
    refusal->code = code;
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(refusal->message, sizeof refusal->message, format, arguments);
    va_end(arguments);
    return false;
}

bool refuse_errno(struct refusal *refusal, int code, const char *action) {
    return refuse(refusal, 500, "INTERNAL_ERROR", "%s: %s", action, g_strerror(code));
}
