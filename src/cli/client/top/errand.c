#include "errand.h"

#include "miosafs/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

struct top_errand {
    int (*run)(struct top_errand *errand); /* returns an errno */
    char *directory, *path;
    const char *name, *line;
    GString *text;
    struct top_result result;
    top_done *done;
    void *subject;
};

static int open_file(const char *path, int flags) {
    return (int)TEMP_FAILURE_RETRY(open(path, flags | O_CLOEXEC));
}

static int read_and_close(int file, GString *text) {
    char bytes[64 * 1024];
    ssize_t count;
    while ((count = TEMP_FAILURE_RETRY(read(file, bytes, sizeof bytes))) > 0) {
        if (g_string_append_len(text, bytes, count)->len > TOP_FILE_MAX) {
            const char *end = memrchr(text->str, '\n', TOP_FILE_MAX);
            g_string_truncate(text, end ? (size_t)(end - text->str) : 0);
            break;
        }
    }
    int code = count < 0 && errno != EAGAIN ? errno : 0;
    close(file);
    return code;
}

static int read_file(const char *path, GString *text) {
    int file = open_file(path, O_RDONLY);
    return file < 0 ? errno : read_and_close(file, text);
}

static int run_drain(struct top_errand *errand) {
    return read_and_close(errand->result.descriptor, errand->text);
}

static int run_read(struct top_errand *errand) {
    return read_file(errand->path, errand->text);
}

static int run_write(struct top_errand *errand) {
    int code;
    do {
        int file = open_file(errand->path, O_WRONLY);
        if (file < 0)
            return errno;
        code = write(file, errand->line, strlen(errand->line)) < 0 ? errno : 0;
        if (close(file) != 0 && !code)
            code = errno;
    } while (code == EINTR);
    return code;
}

static int run_hold(struct top_errand *errand) {
    errand->result.descriptor = open_file(errand->path, O_RDONLY | O_NONBLOCK);
    return errand->result.descriptor < 0 ? errno : 0;
}

static int run_release(struct top_errand *errand) {
    close(errand->result.descriptor);
    return 0;
}

/* The kernel refuses some calls by itself, so the last line may be about something else. */
static void explain(struct top_errand *errand, const char *since) {
    g_autofree char *path = g_build_filename(errand->directory, "errors", NULL);
    g_autofree char *mark = g_strconcat(errand->name, ": ", NULL);
    g_autoptr(GString) errors = g_string_new(NULL);
    read_file(path, errors);
    g_auto(GStrv) lines = g_strsplit(errors->str, "\n", 0);
    g_string_assign(errand->text, g_strerror(errand->result.code));
    for (char **line = lines; *line; line++) {
        const char *found = strstr(*line, mark);
        if (found && strcmp(*line, since) >= 0)
            g_string_assign(errand->text, found + strlen(mark));
    }
}

static gboolean report(void *data) {
    struct top_errand *errand = data;
    errand->result.text = errand->text->str;
    if (errand->done)
        errand->done(errand->subject, &errand->result);
    g_string_free(errand->text, TRUE);
    g_free(errand->directory);
    g_free(errand->path);
    g_free(errand);
    return G_SOURCE_REMOVE;
}

static void work(void *data, void *unused G_GNUC_UNUSED) {
    struct top_errand *errand = data;
    struct time_text since = text_of_time(g_get_real_time() / G_USEC_PER_SEC);
    errand->result.code = errand->run(errand);
    if (errand->result.code)
        explain(errand, since.text);
    g_idle_add_full(G_PRIORITY_DEFAULT, report, errand, NULL);
}

static void start(GThreadPool **pool, int threads, const char *directory,
                  const struct top_errand *plan) {
    struct top_errand *errand = g_memdup2(plan, sizeof *plan);
    errand->directory = g_strdup(directory);
    errand->path = g_build_filename(directory, plan->name, NULL);
    errand->text = g_string_new(NULL);
    if (!*pool)
        *pool = g_thread_pool_new(work, NULL, threads, FALSE, NULL);
    g_thread_pool_push(*pool, errand, NULL);
}

static GThreadPool *callers, *closer;

void top_read(const char *directory, const char *name, top_done *done, void *subject) {
    start(&callers, -1, directory,
          &(struct top_errand){run_read, .name = name, .done = done, .subject = subject});
}

void top_write(const char *directory, const char *name, const char *line, top_done *done,
               void *subject) {
    start(&callers, -1, directory,
          &(struct top_errand){run_write, .name = name, .line = line, .done = done,
                               .subject = subject});
}

void top_hold(const char *directory, const char *name, top_done *done, void *subject) {
    start(&callers, -1, directory,
          &(struct top_errand){run_hold, .name = name, .done = done, .subject = subject});
}

void top_release(int descriptor) {
    start(&closer, 1, "", &(struct top_errand){run_release, .result.descriptor = descriptor});
}

void top_drain(const char *directory, const char *name, int descriptor, top_done *done,
               void *subject) {
    start(&callers, -1, directory,
          &(struct top_errand){run_drain, .name = name, .done = done, .subject = subject,
                               .result.descriptor = fcntl(descriptor, F_DUPFD_CLOEXEC, 0)});
}

gint64 top_now(void) {
    return g_get_monotonic_time() / 1000 + 1;
}
