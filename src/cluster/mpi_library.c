/* Reads the names of the libraries that a program needs from its dynamic section, as the loader would. Only
 * those few bytes are read, however large the program is. */
#include "trainrun/cluster/mpi.h"

#include <fcntl.h>
#include <link.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include "trainrun/base/arena.h"

enum { MAX_SEGMENTS = 64, MAX_DYNAMIC_ENTRIES = 1024, LONGEST_LIBRARY_NAME = 255 };

struct program {
    int descriptor;
    ElfW(Phdr) segments[MAX_SEGMENTS];
    size_t segment_count;
};

/* How many whole items it read. */
static size_t read_items(int descriptor, uint64_t offset, void *items, size_t count, size_t size)
{
    ssize_t got = offset > INT64_MAX ? -1 : pread(descriptor, items, count * size, (off_t)offset);
    return got < 0 ? 0 : (size_t)got / size;
}

static void read_segments(struct program *program)
{
    ElfW(Ehdr) header;
    if (read_items(program->descriptor, 0, &header, 1, sizeof header) &&
        memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_phentsize == sizeof *program->segments &&
        header.e_phnum <= MAX_SEGMENTS)
        program->segment_count = read_items(program->descriptor, header.e_phoff, program->segments,
                                            header.e_phnum, sizeof *program->segments);
}

static size_t read_dynamic(const struct program *program, ElfW(Dyn) * entries)
{
    for (size_t i = 0; i < program->segment_count; i++) {
        size_t count = program->segments[i].p_filesz / sizeof *entries;
        if (program->segments[i].p_type == PT_DYNAMIC)
            return read_items(program->descriptor, program->segments[i].p_offset, entries,
                              count < MAX_DYNAMIC_ENTRIES ? count : MAX_DYNAMIC_ENTRIES, sizeof *entries);
    }
    return 0;
}

/* The text that would be at `address` once the program is loaded; "" if there is none. */
static const char *text_at(const struct program *program, uint64_t address)
{
    char *text = arena_alloc(LONGEST_LIBRARY_NAME + 1, 1);
    for (size_t i = 0; i < program->segment_count; i++) {
        const ElfW(Phdr) *segment = &program->segments[i];
        uint64_t within = address - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && address >= segment->p_vaddr && within < segment->p_filesz)
            read_items(program->descriptor, segment->p_offset + within, text, LONGEST_LIBRARY_NAME, 1);
    }
    return text;
}

/* MPICH and the MPIs that keep its ABI, such as Intel's, stay at version 12 of libmpi. */
static enum mpi_library library_named(const char *name)
{
    if (text_starts_with_any(name, LIST_OF("libmpi.so.12", "libmpich", "libmpicxx.", "libmpifort.")))
        return MPI_LIBRARY_MPICH;
    if (text_starts_with_any(name, LIST_OF("libmpi.so.", "libmpi_cxx.", "libmpi_mpifh.")))
        return MPI_LIBRARY_OPENMPI;
    return MPI_LIBRARY_UNKNOWN;
}

static enum mpi_library needed_library(const struct program *program)
{
    ElfW(Dyn) entries[MAX_DYNAMIC_ENTRIES];
    size_t count = read_dynamic(program, entries);
    uint64_t strings = 0;
    for (size_t i = 0; i < count; i++)
        if (entries[i].d_tag == DT_STRTAB)
            strings = entries[i].d_un.d_ptr;
    enum mpi_library library = MPI_LIBRARY_UNKNOWN;
    for (size_t i = 0; i < count && library == MPI_LIBRARY_UNKNOWN; i++)
        if (entries[i].d_tag == DT_NEEDED)
            library = library_named(text_at(program, strings + entries[i].d_un.d_val));
    return library;
}

enum mpi_library mpi_library_of(const char *path)
{
    /* Without O_NONBLOCK, opening a named pipe would wait for a writer. */
    struct program program = {.descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    if (program.descriptor < 0)
        return MPI_LIBRARY_UNKNOWN;
    read_segments(&program);
    enum mpi_library library = needed_library(&program);
    close(program.descriptor);
    return library;
}
