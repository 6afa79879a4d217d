#include "system.h"

#include <limits.h>
#include <link.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "trainrun/base/arena.h"
#include "trainrun/base/error.h"
#include "trainrun/base/text.h"

double system_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int system_timeout(double deadline)
{
    if (deadline == NEVER)
        return -1;
    double milliseconds = (deadline - system_now()) * 1000;
    return milliseconds <= 0 ? 0 : (int)earlier(milliseconds + 1, INT_MAX);
}

char *system_reserve(size_t size)
{
#ifndef TRAINRUN_SANITIZE /* a sanitizer sees no overrun in a mapping */
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages != MAP_FAILED)
        return pages;
#endif
    return arena_alloc(size, 1);
}

static int release_segments(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    (void)context;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || segment->p_flags != (PF_R | PF_X))
            continue;
        /* Whole pages only: a shared one may hold data. */
        size_t start = object->dlpi_addr + segment->p_vaddr, end = (start + segment->p_filesz) / page * page;
        start = (start + page - 1) / page * page;
        if (start < end)
            madvise((void *)start, end - start, MADV_DONTNEED); // NOLINT(performance-no-int-to-ptr)
    }
    return 0;
}

void system_release_code(void)
{
    dl_iterate_phdr(release_segments, NULL);
}

#define NAMED(signal) [signal] = #signal

const char *system_signal_name(int number)
{
    static const char names[][sizeof "SIGVTALRM"] = {
        NAMED(SIGHUP),  NAMED(SIGINT),  NAMED(SIGQUIT), NAMED(SIGILL),  NAMED(SIGTRAP), NAMED(SIGABRT),
        NAMED(SIGBUS),  NAMED(SIGFPE),  NAMED(SIGKILL), NAMED(SIGUSR1), NAMED(SIGSEGV), NAMED(SIGUSR2),
        NAMED(SIGPIPE), NAMED(SIGALRM), NAMED(SIGTERM), NAMED(SIGXCPU), NAMED(SIGXFSZ), NAMED(SIGVTALRM),
        NAMED(SIGPROF), NAMED(SIGIO),   NAMED(SIGPWR),  NAMED(SIGSYS)};
    if ((size_t)number < COUNT_OF(names) && *names[number])
        return names[number];
    return text_format("signal %d", number);
}

const char *system_host_name(void)
{
    static struct utsname system;
    return uname(&system) == 0 ? system.nodename : "this host";
}

int system_exit_status(int wait_status)
{
    return WIFSIGNALED(wait_status) ? STATUS_SIGNAL + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}
