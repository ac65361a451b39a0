#include "canvas.h"
#include "fleet.h"

#include <math.h>

static const struct top_figure unknown = {"-"};

G_GNUC_PRINTF(1, 2)
static struct top_figure format(const char *form, ...) {
    struct top_figure figure;
    va_list arguments;
    va_start(arguments, form);
    g_vsnprintf(figure.text, sizeof figure.text, form, arguments);
    va_end(arguments);
    return figure;
}

struct top_figure top_percent(double percent) {
    return isnan(percent) ? unknown : format("%.0f%%", percent);
}

struct top_figure top_duration(double seconds) {
    if (isnan(seconds))
        return unknown;
    long long whole = (long long)seconds, minutes = whole / 60, hours = minutes / 60;
    if (hours >= 240)
        return format("%lldd", hours / 24);
    if (hours >= 48)
        return format("%lldd%02lldh", hours / 24, hours % 24);
    if (hours > 0)
        return format("%lldh%02lldm", hours, minutes % 60);
    return minutes > 0 ? format("%lldm%02llds", minutes, whole % 60) : format("%llds", whole);
}

struct top_figure top_money(double cents) {
    if (isnan(cents))
        return unknown;
    double dollars = ABS(cents) / 100;
    return format("%s$%.*f", cents < 0 ? "-" : "", dollars < 999.995 ? 2 : 0, dollars);
}

struct top_figure top_rate(double cents_per_hour) {
    if (isnan(cents_per_hour))
        return unknown;
    return format("$%.*f/h", cents_per_hour < 100 ? 3 : 2, cents_per_hour / 100);
}

struct top_figure top_bytes(double bytes) {
    if (isnan(bytes))
        return unknown;
    g_autofree char *size = g_format_size((guint64)bytes);
    /* GLib puts a no-break space before the unit, which not every locale has. */
    g_auto(GStrv) parts = g_strsplit(size, "\u00a0", 2);
    g_autofree char *plain = g_strjoinv(" ", parts);
    return format("%s", plain);
}

static enum top_style style_of(double percent) {
    return percent > 90 ? TOP_BAD : percent > 70 ? TOP_WARNING : TOP_GOOD;
}

void top_put_bar(struct top_canvas *canvas, int width, double percent) {
    static const char *const parts[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    if (isnan(percent)) {
        top_put_repeated(canvas, TOP_PLAIN, width, " ");
        return;
    }
    int steps = canvas->has_blocks ? 8 : 1, end = canvas->column + width;
    int filled = (int)(percent * width * steps + 50) / 100;
    top_put_repeated(canvas, style_of(percent), filled / steps, canvas->has_blocks ? "█" : "|");
    top_put(canvas, style_of(percent), parts[filled % steps]);
    top_put_repeated(canvas, TOP_FAINT, end - canvas->column, canvas->has_blocks ? "·" : ".");
}

void top_put_history(struct top_canvas *canvas, int width, const guint8 *history) {
    static const char *const levels[2][8] = {
        {"_", ".", ",", "-", "=", "+", "*", "#"},
        {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"},
    };
    g_autoptr(GString) graph = g_string_new(NULL);
    for (const guint8 *at = history + TOP_HISTORY - width; at < history + TOP_HISTORY; at++)
        g_string_append(graph, *at > 100 ? " " : levels[canvas->has_blocks][*at * 8 / 101]);
    top_put(canvas, TOP_ACCENT, graph->str);
}
