#include "fake_tree.h"

#include <link.h>

#include "trainrun/cluster/mpi.h"

/* Programs in /bin, as "NAME" or "NAME>TARGET" for a link. With `script`, mpirun is that, and @ is the root.
 */
struct install {
    const char *files, *script, *expected;
};

static void add_program(const struct machine *machine, const char *name, const char *text)
{
    assert_int_equal(chmod(fake_file(machine, text_format("/bin/%s", name), text), 0755), 0);
}

static const char *flavor_of(const struct machine *machine, struct install install)
{
    struct words files = text_split(install.files, " ");
    for (size_t i = 0; i < files.count; i++) {
        struct words link = text_split(files.items[i], ">");
        if (link.count == 2)
            fake_link(machine, text_format("/bin/%s", link.items[0]), link.items[1]);
        else
            add_program(machine, link.items[0], "binary prterun");
    }
    if (install.script)
        add_program(machine, "mpirun", text_replace(install.script, "@", machine->sysroot));
    return mpi_flavor_name(mpi_flavor(text_format("%s/none:%s/bin", machine->sysroot, machine->sysroot)));
}

static void the_flavor_is_told_from_the_files(void **state)
{
    static const struct install cases[] = {
        {"mpiexec.hydra", NULL, "openmpi4"},
        {"mpirun", NULL, "openmpi4"},
        {"mpirun>alt/mpirun alt/mpirun>../mpirun.openmpi mpirun.openmpi>orterun orterun mpiexec.hydra", NULL,
         "openmpi4"},
        {"mpirun>alt/mpirun alt/mpirun>../mpiexec.hydra orterun ompi_info mpiexec.hydra", NULL, "hydra"},
        {"mpirun>mpirun.openmpi mpirun.openmpi mpiexec.hydra", NULL, "openmpi5"},
        {"mpirun prte prterun>prte", NULL, "openmpi5"},
        {"mpirun ompi_info", NULL, "openmpi5"},
        {"mpirun ompi_info orterun", NULL, "openmpi4"},
        {"mpirun>intel/mpirun intel/mpirun intel/mpiexec.hydra orterun", NULL, "hydra"},
        {"orterun", "#!/bin/sh\n# not orterun\nmpiexec.hydra \"$@\"", "hydra"},
        {"real/mpirun real/prterun orterun", "#!/bin/sh\nexec \"@/bin/real/mpirun\" -q", "openmpi5"},
        {"mpirun.real>orterun orterun prterun", "#!/bin/sh\n@/bin/mpirun.real", "openmpi4"},
        {"mpiexec.hydra", "#!/bin/sh\nexec \"$launcher\"", "hydra"},
    };
    const struct machine *root = *state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct machine machine = {.sysroot = text_format("%s/%zu", root->sysroot, i)};
        check_case(cases[i].files, flavor_of(&machine, cases[i]), cases[i].expected);
    }
}

/* The least that a loader reads. It is not loaded at address 0, so addresses differ from offsets. */
struct program {
    ElfW(Ehdr) header;
    ElfW(Phdr) segments[2];
    ElfW(Dyn) dynamic[4];
    char strings[64];
};

enum { LOADED_AT = 0x400000 };

static struct program program_needing(const char *library)
{
    struct program program = {
        {.e_ident = ELFMAG,
         .e_phoff = offsetof(struct program, segments),
         .e_phentsize = sizeof(ElfW(Phdr)),
         .e_phnum = 2},
        {{.p_type = PT_LOAD, .p_vaddr = LOADED_AT, .p_filesz = sizeof program},
         {.p_type = PT_DYNAMIC,
          .p_offset = offsetof(struct program, dynamic),
          .p_filesz = sizeof program.dynamic}},
        {{DT_NEEDED, {0}}, {DT_NEEDED, {16}}, {DT_STRTAB, {LOADED_AT + offsetof(struct program, strings)}}},
        "libc.so.6",
    };
    snprintf(program.strings + 16, sizeof program.strings - 16, "%s", library);
    return program;
}

static enum mpi_library library_of(const struct machine *machine, struct program program, size_t length)
{
    const char *path = machine_path(machine, "/program");
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    assert_int_equal(fwrite(&program, 1, length, file), length);
    assert_int_equal(fclose(file), 0);
    return mpi_library_of(path);
}

static void the_library_is_told_from_what_a_program_needs(void **state)
{
    static const struct {
        const char *name;
        enum mpi_library expected;
    } cases[] = {
        {"libmpi.so.40", MPI_LIBRARY_OPENMPI},  {"libmpi_cxx.so.40", MPI_LIBRARY_OPENMPI},
        {"libmpi.so.12", MPI_LIBRARY_MPICH},    {"libmpich.so.12", MPI_LIBRARY_MPICH},
        {"libmpir.so.23", MPI_LIBRARY_UNKNOWN},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(library_of(*state, program_needing(cases[i].name), sizeof(struct program)),
                         cases[i].expected);
}

static void anything_else_is_unknown(void **state)
{
    struct program program = program_needing("libmpi.so.40");
    for (size_t length = 0; length <= offsetof(struct program, strings); length++)
        assert_int_equal(library_of(*state, program, length), MPI_LIBRARY_UNKNOWN);
    program.header.e_ident[0] = '#';
    assert_int_equal(library_of(*state, program, sizeof program), MPI_LIBRARY_UNKNOWN);
    /* This program holds the libraries' names, but only as text. */
    assert_int_equal(mpi_library_of("/proc/self/exe"), MPI_LIBRARY_UNKNOWN);
    const char *pipe = machine_path(*state, "/pipe");
    assert_int_equal(mpi_library_of(pipe), MPI_LIBRARY_UNKNOWN);
    assert_int_equal(mkfifo(pipe, 0600), 0);
    assert_int_equal(mpi_library_of(pipe), MPI_LIBRARY_UNKNOWN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FAKE_TEST(the_flavor_is_told_from_the_files),
        FAKE_TEST(the_library_is_told_from_what_a_program_needs),
        FAKE_TEST(anything_else_is_unknown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
