#include "program.h"

#include "miosafs/core/guest/channel/channel.h"
#include "miosafs/wire/frame.h"

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <zlib.h>

#define PROGRAM "miosafs-guest"
#define HASH_DIGITS 16
/* In bytes of the program. A terminal takes lines of up to 4,095 characters. */
#define LINE_BYTES 1500
#define MEMORY_LEVEL 7
#define GZIP_FORMAT (MAX_WBITS + 16)

/*
 * A line editor may take no more than 1,024 characters, so this is terse. $t shows whether a
 * directory has room and allows executing. The program comes as text, since the terminal is not yet
 * known to pass all bytes, and after a line with the nonce, since a typed copy of this script may
 * come first. With nowhere to install it, a holder that lives still has a copy.
 */
static const char script_format[] =
    "m(){ printf \"<%%s:%%s>\" %1$s \"$*\";};m hi %2$s;exec 2>/dev/null;"
    "r(){ exec \"$p\" bridge %1$s %3$s;};"
    "for d in /tmp /var/tmp \"$HOME\" /dev/shm;do d=$d/.miosafs-guest-$(id -u);"
    "p=$d/" PROGRAM "-%4$s;t=$d/new$$;[ -d \"$d\" ]||mkdir -m700 \"$d\";"
    "[ -O \"$d\" -a ! -h \"$d\" ]||continue;[ -x \"$p\" ]&&r;"
    "trap \"rm -f \\\"\\$t\\\"\" EXIT;trap exit HUP TERM;"
    "printf :%%250000s>\"$t\"&&chmod 700 \"$t\"&&\"$t\"||{ rm -f \"$t\";rmdir \"$d\";continue;};"
    "z=\"gzip -d\" w=need_gzip;:|gzip|$z||z=cat w=need;"
    "stty -echo;m $w $(uname -m);while read n s c&&[ \"$n\" != %1$s ];do :;done;"
    "head -c \"$s\"|base64 -d|$z>\"$t\"&&\"$t\" check \"$c\"&&mv -f \"$t\" \"$p\"&&r;"
    "m failed it could not be installed in \"$d\";exit;done;"
    "for p in /proc/*/exe;do case $(readlink $p) in */" PROGRAM
    "-%4$s*)[ -O $p -a -O ${p%%exe} ]&&r;esac;done;"
    "m failed no directory has room and allows executing";

static const char *const file_names[] = {PROGRAM, PROGRAM "-x86_64"};

/* As uname(1) names them. */
static const struct {
    const char *pattern;
    uint16_t machine;
} machines[] = {
    {"x86_64", EM_X86_64}, {"aarch64", EM_AARCH64}, {"i?86", EM_386},   {"armv*", EM_ARM},
    {"riscv64", EM_RISCV}, {"ppc64le", EM_PPC64},   {"s390x", EM_S390},
};

/* An account's part. */
struct guest_programs {
    GBytes *files[G_N_ELEMENTS(file_names)];   /* NULL where there is none */
    GBytes *gzipped[G_N_ELEMENTS(file_names)]; /* from the first need of each */
    char hash[HASH_DIGITS + 1];                /* of all, so that it is known before the machine */
};

/* NULL if it is not beside this program. */
static GBytes *read_program(const char *name) {
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *directory = g_path_get_dirname(self ? self : "/");
    g_autofree char *path = g_build_filename(directory, name, NULL);
    g_autofree char *content = NULL;
    size_t size;
    if (!g_file_get_contents(path, &content, &size, NULL) || size < sizeof(Elf32_Ehdr))
        return NULL;
    return g_bytes_new_take(g_steal_pointer(&content), size);
}

static void *load_programs(void *account G_GNUC_UNUSED) {
    struct guest_programs *programs = g_new0(struct guest_programs, 1);
    g_autoptr(GChecksum) hash = g_checksum_new(G_CHECKSUM_SHA256);
    for (size_t i = 0; i < G_N_ELEMENTS(file_names); i++) {
        GBytes *file = programs->files[i] = read_program(file_names[i]);
        if (file)
            g_checksum_update(hash, g_bytes_get_data(file, NULL), (gssize)g_bytes_get_size(file));
    }
    g_strlcpy(programs->hash, g_checksum_get_string(hash), sizeof programs->hash);
    return programs;
}

static void destroy_programs(void *part) {
    g_autofree struct guest_programs *programs = part;
    for (size_t i = 0; i < G_N_ELEMENTS(programs->files); i++) {
        g_bytes_unref(programs->files[i]);
        g_bytes_unref(programs->gzipped[i]);
    }
}

static struct guest_programs *programs_of(struct account *account) {
    static const struct part_kind kind = {"programs", load_programs, destroy_programs};
    return part_get(&account->parts, &kind, account);
}

bool program_is_installed(struct account *account, struct fault *fault) {
    return programs_of(account)->files[0] ||
           fault_set(fault, ENOTSUP, "install miosafs again", PROGRAM " is not beside miosafs");
}

char *program_script(struct account *account, const char *nonce, const char *how,
                     const char *greeting) {
    return g_strdup_printf(script_format, nonce, how, greeting, programs_of(account)->hash);
}

static bool runs_on(GBytes *file, const char *machine) {
    const Elf32_Ehdr *header = g_bytes_get_data(file, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(machines); i++) {
        if (g_pattern_match_simple(machines[i].pattern, machine))
            return header->e_machine == machines[i].machine;
    }
    return false;
}

bool channel_has_program(void) {
    g_autoptr(GBytes) file = read_program(PROGRAM);
    return file != NULL;
}

const char *channel_program_for(const char *machine) {
    for (size_t i = 0; i < G_N_ELEMENTS(file_names); i++) {
        g_autoptr(GBytes) file = read_program(file_names[i]);
        if (file && runs_on(file, machine))
            return file_names[i];
    }
    return NULL;
}

static GBytes *gzip(GBytes *file) {
    size_t size;
    z_stream zlib = {.next_in = (void *)g_bytes_get_data(file, &size)};
    if (deflateInit2(&zlib, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_FORMAT, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        g_error("out of memory");
    zlib.avail_in = (uInt)size;
    zlib.avail_out = (uInt)deflateBound(&zlib, size);
    guint8 *bytes = zlib.next_out = g_malloc(zlib.avail_out);
    deflate(&zlib, Z_FINISH);
    deflateEnd(&zlib);
    return g_bytes_new_take(bytes, zlib.total_out);
}

static GString *encode(GBytes *file, GBytes *sent, const char *nonce) {
    size_t size;
    const guchar *bytes = g_bytes_get_data(sent, &size);
    GString *text = g_string_new(NULL);
    for (size_t at = 0; at < size; at += LINE_BYTES) {
        g_autofree char *line = g_base64_encode(bytes + at, MIN(size - at, LINE_BYTES));
        g_string_append_c(g_string_append(text, line), '\n');
    }
    g_autofree char *head =
        g_strdup_printf("\n%s %zu %" G_GUINT32_FORMAT "\n", nonce, text->len,
                        wire_crc(0, g_bytes_get_data(file, NULL), g_bytes_get_size(file)));
    return g_string_prepend(text, head);
}

GString *program_delivery(struct account *account, const char *nonce, const char *machine,
                          bool has_gzip) {
    struct guest_programs *programs = programs_of(account);
    for (size_t i = 0; i < G_N_ELEMENTS(programs->files); i++) {
        GBytes *file = programs->files[i];
        if (!file || !runs_on(file, machine))
            continue;
        if (has_gzip && !programs->gzipped[i])
            programs->gzipped[i] = gzip(file);
        return encode(file, has_gzip ? programs->gzipped[i] : file, nonce);
    }
    return NULL;
}
