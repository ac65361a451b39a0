/* top's command line, and --once, which prints the table as plain text. */
#include "screen.h"

#include "miosafs/cli/client/console.h"
#include "miosafs/cli/common/subcommands.h"
#include "poller.h"

#include <errno.h>
#include <getopt.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    TABLE_MS = 30000,
    FIGURES_MS = 4000,
    COSTED_ROWS = 50,
    FULL_WIDTH = 1000, /* nothing is cut */
};

static void gather(struct top_poller *poller, struct top_view *view) {
    struct top_fleet *fleet = &poller->fleet;
    gint64 deadline = top_now() + TABLE_MS;
    while (!fleet->failure.code && top_now() < deadline) {
        if (fleet->listed_at)
            deadline = MIN(deadline, fleet->listed_at + FIGURES_MS);
        if (fleet->has_changed)
            top_view_arrange(view);
        fleet->has_changed = false;
        top_poller_advance(poller);
        if (top_poller_is_complete(poller))
            break;
        g_main_context_iteration(NULL, TRUE);
    }
    top_view_arrange(view);
    if (!fleet->listed_at && !fleet->failure.code)
        fault_set(&fleet->failure, ETIMEDOUT, "check its .miosa/status",
                  "%s did not list its sandboxes within %d s", fleet->mount, TABLE_MS / 1000);
}

static void print_line(struct top_canvas *canvas) {
    g_autoptr(GString) line = g_string_new(NULL);
    for (guint i = 0; i < canvas->spans->len; i++)
        g_string_append(line, g_array_index(canvas->spans, struct top_span, i).text);
    puts(g_strchomp(line->str));
    g_array_set_size(canvas->spans, 0);
    top_end_line(canvas);
}

static bool print_table(const struct top_view *view) {
    struct terminal_size size;
    struct top_canvas canvas;
    top_canvas_init(&canvas, isatty(STDOUT_FILENO) && console_size(&size) ? size.cols : FULL_WIDTH);
    top_put_counts(&canvas, view->fleet);
    print_line(&canvas);
    if (view->fleet->has_costs) {
        top_put_costs(&canvas, view->fleet);
        print_line(&canvas);
    }
    struct top_layout layout = top_lay_out(view->fleet, canvas.width, false);
    top_put_headings(&canvas, &layout, view);
    print_line(&canvas);
    for (guint i = 0; i < view->rows->len; i++) {
        top_put_row(&canvas, &layout, view->rows->pdata[i], false);
        print_line(&canvas);
    }
    top_canvas_finish(&canvas);
    return (fflush(stdout) == 0 && !ferror(stdout)) ||
           fault_set(&view->fleet->failure, errno, "check where the output goes",
                     "standard output: %s", g_strerror(errno));
}

static int run_once(const char *mount) {
    struct top_poller *poller = top_poller_start(mount, true);
    struct top_fleet *fleet = &poller->fleet;
    struct top_view view;
    top_view_init(&view, fleet);
    view.height = COSTED_ROWS;
    gather(poller, &view);
    bool is_printed = !fleet->failure.code && print_table(&view);
    if (!is_printed)
        log_failure(&fleet->failure);
    else if (*fleet->message)
        log_warning(fleet->message);
    top_view_finish(&view);
    return is_printed ? EXIT_SUCCESS : EXIT_FAILURE;
}

int top_main(int argc, char **argv) {
    static const struct option long_flags[] = {
        {"help", no_argument, NULL, 'h'},
        {"once", no_argument, NULL, FIRST_LONG_FLAG},
        {0},
    };
    struct fault fault;
    bool is_valid = true, is_once = false, wants_help = false;
    optind = 0;
    for (int flag; is_valid && (flag = getopt_long(argc, argv, ":h", long_flags, NULL)) != -1;) {
        if (flag == 'h')
            wants_help = true;
        else if (flag == FIRST_LONG_FLAG)
            is_once = true;
        else
            is_valid = options_refuse_flag(flag, argv[optind - 1], &fault);
    }
    if (is_valid && argc - optind > 1)
        is_valid = fault_set(&fault, EINVAL, SEE_HELP, "expected top [--once] [MOUNT]");
    if (!is_valid)
        return log_exit(&fault, EXIT_USAGE);
    if (wants_help)
        return options_print(ACTION_HELP);
    process_open_standard_streams();
    process_raise_descriptor_limit();
    setlocale(LC_CTYPE, "");
    g_autofree char *mount = client_find_mount(argv[optind], &fault);
    if (!mount)
        return log_exit(&fault, EXIT_FAILURE);
    bool is_live = !is_once && isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
    return is_live ? top_run_live(mount) : run_once(mount);
}
