/* The files that the holder reads in its guest. */
#include "fuzz.h"
#include "miosafs/guest/kept_file.h"
#include "miosafs/guest/variables.h"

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
