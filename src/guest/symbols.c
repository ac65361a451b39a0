#include "miosafs/guest/waiting.h"

#include <elf.h>
#include <string.h>

struct elf_file {
    const char *bytes;
    size_t size;
};

static bool holds(struct elf_file file, uint64_t offset, uint64_t size) {
    return offset <= file.size && size <= file.size - offset;
}

/* The row of that index, in a table at that offset. */
static bool read_row(struct elf_file file, uint64_t table, uint64_t index, void *row, size_t size) {
    if (!holds(file, table, (index + 1) * size))
        return false;
    memcpy(row, file.bytes + table + index * size, size);
    return true;
}

static bool find_tables(struct elf_file file, const Elf64_Ehdr *head, Elf64_Shdr *symbols,
                        Elf64_Shdr *strings) {
    for (size_t i = 0;
         i < head->e_shnum && read_row(file, head->e_shoff, i, symbols, sizeof *symbols); i++) {
        if (symbols->sh_type == SHT_DYNSYM)
            return read_row(file, head->e_shoff, symbols->sh_link, strings, sizeof *strings) &&
                   holds(file, strings->sh_offset, strings->sh_size);
    }
    return false;
}

static bool is_named(struct elf_file strings, const Elf64_Sym *symbol, const char *name) {
    size_t size = strlen(name) + 1;
    return holds(strings, symbol->st_name, size) &&
           memcmp(strings.bytes + symbol->st_name, name, size) == 0;
}

static bool find_symbol(struct elf_file file, const Elf64_Shdr *symbols, struct elf_file strings,
                        const char *name, Elf64_Sym *symbol) {
    for (uint64_t i = 0; i < symbols->sh_size / sizeof *symbol &&
                         read_row(file, symbols->sh_offset, i, symbol, sizeof *symbol);
         i++) {
        if (ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT && symbol->st_size == sizeof(int) &&
            symbol->st_shndx != SHN_UNDEF && is_named(strings, symbol, name))
            return true;
    }
    return false;
}

bool symbols_find(const void *program, size_t size, const char *const names[], size_t count,
                  uint64_t distances[]) {
    struct elf_file file = {program, size};
    Elf64_Ehdr head;
    Elf64_Shdr symbols, strings;
    if (!read_row(file, 0, 0, &head, sizeof head) || memcmp(head.e_ident, ELFMAG, SELFMAG) != 0 ||
        head.e_ident[EI_CLASS] != ELFCLASS64 || !find_tables(file, &head, &symbols, &strings))
        return false;
    for (size_t i = 0; i < count; i++) {
        Elf64_Sym symbol;
        if (!find_symbol(file, &symbols,
                         (struct elf_file){file.bytes + strings.sh_offset, strings.sh_size},
                         names[i], &symbol))
            return false;
        distances[i] = symbol.st_value - head.e_entry;
    }
    return true;
}
