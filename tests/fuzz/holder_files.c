/* What the holder reads in its guest: files, and the modes in a terminal's output. */
#include "fuzz.h"
#include "miosafs/guest/kept_file.h"
#include "miosafs/guest/mode_log.h"
#include "miosafs/guest/spawn.h"
#include "miosafs/guest/waiting.h"

#include <sys/mman.h>
#include <unistd.h>

void fuzz_variables(const char *bytes, size_t size) {
    struct variable_list list = variables_parse(bytes, size);
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t at = 0; at < list.size; at += strlen(list.strings + at) + 1) {
        const char *variable = list.strings + at;
        size_t name_size = strspn(variable, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_");
        g_assert_true(name_size > 0 && variable[name_size] == '=');
        g_autofree char *value = g_shell_quote(variable + name_size + 1);
        g_string_append_printf(text, "%.*s=%s\r\n", (int)name_size, variable, value);
    }
    struct variable_list again = variables_parse(text->str, text->len);
    g_assert_cmpmem(again.strings, again.size, list.strings, list.size);
    free(again.strings);
    free(list.strings);
}

/* Returns whether it was read. */
static bool assert_reads_soundly(int fd) {
    struct kept_file file;
    if (kept_file_read(fd, &file) != KEPT_IS_READ)
        return false;
    const uint64_t *fields = file.state.fields;
    g_assert_true(fields[KEPT_FIRST] <= fields[KEPT_SAVED] &&
                  fields[KEPT_SAVED] <= fields[KEPT_END]);
    g_assert_true(file.output_at + fields[KEPT_SAVED] - fields[KEPT_FIRST] <=
                  (uint64_t)lseek(fd, 0, SEEK_END));
    free(file.name);
    free(file.script);
    return true;
}

/* A search would never hit a CRC, so the input also serves as the fields and script of a new file.
 */
void fuzz_kept(const char *bytes, size_t size) {
    int fd = memfd_create("kept", 0);
    g_assert_true(write(fd, bytes, size) == (ssize_t)size);
    assert_reads_soundly(fd);
    uint64_t fields[WIRE_FIELDS_MAX] = {0};
    for (size_t i = 0; i < MIN(size, WIRE_FIELDS_MAX); i++)
        fields[i] = (uint64_t)(int8_t)bytes[i];
    g_assert_true(kept_file_describe(fd, "name", bytes, size) &&
                  kept_file_write_state(fd, 1, fields));
    bool is_read = assert_reads_soundly(fd);
    uint64_t output_at = kept_file_output_at("name", size), cut = pick(2 * output_at);
    g_assert_true(ftruncate(fd, (off_t)cut) == 0);
    g_assert_true(assert_reads_soundly(fd) == (is_read && cut >= output_at));
    close(fd);
}

static size_t modes_of(const char *bytes, size_t size, bool in_pieces,
                       char out[MODE_LOG_TEXT_MAX]) {
    struct mode_log log = {0};
    for (size_t at = 0, piece; at < size; at += piece) {
        piece = in_pieces ? pick_piece(size - at) : size;
        mode_log_follow(&log, (const uint8_t *)bytes + at, piece, at);
    }
    size_t out_size = mode_log_before(&log, size, out);
    free(log.entries);
    return out_size;
}

void fuzz_mode_log(const char *bytes, size_t size) {
    char whole[MODE_LOG_TEXT_MAX], other[MODE_LOG_TEXT_MAX];
    size_t whole_size = modes_of(bytes, size, false, whole);
    size_t other_size = modes_of(bytes, size, true, other);
    g_assert_cmpmem(other, other_size, whole, whole_size);
    other_size = modes_of(whole, whole_size, false, other);
    g_assert_cmpmem(other, other_size, whole, whole_size);
}

/* What a program's first part says, the whole says too. */
void fuzz_symbols(const char *bytes, size_t size) {
    static const char *const names[] = {"one", "two"};
    uint64_t of_whole[2], of_part[2];
    size_t cut = size - pick(MIN(size, 8));
    g_autofree char *part = g_memdup2(bytes, cut);
    bool is_found = symbols_find(bytes, size, names, 2, of_whole);
    if (!symbols_find(part, cut, names, 2, of_part))
        return;
    g_assert_true(is_found);
    g_assert_cmpmem(of_part, sizeof of_part, of_whole, sizeof of_whole);
}
