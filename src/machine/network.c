#include "trainrun/machine/network.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "probe.h"

enum { ROUTE_INTERFACE = 0, ROUTE_DESTINATION = 1, ROUTE_METRIC = 6, ROUTE_MASK = 7 };

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* Binds every address of `family` for a moment. Returns the port, which the kernel picks for 0, or -errno. */
static int try_family(int family, int port)
{
    static const int on = 1, off = 0;
    int descriptor = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (descriptor < 0)
        return -errno;
    union address address = {.v6 = {.sin6_family = AF_INET6, .sin6_port = htons((uint16_t)port)}};
    if (family == AF_INET6)
        setsockopt(descriptor, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
    else
        address.v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
    /* As servers do: the closed connections of the last run do not make a port busy. */
    if (port)
        setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    socklen_t size = sizeof address;
    bool bound =
        bind(descriptor, &address.any, size) == 0 && getsockname(descriptor, &address.any, &size) == 0;
    int result = bound ? ntohs(address.v4.sin_port) : -errno;
    close(descriptor);
    return result;
}

/* PyTorch's store listens on IPv6 and IPv4 at once where it can, so the port must be free in both. */
static int try_port(int port)
{
    int result = try_family(AF_INET6, port);
    return result > 0 || result == -EADDRINUSE ? result : try_family(AF_INET, port);
}

/* The worker binds the port only seconds later, and must find it unbound, so what is held is a name for it.
 * An abstract socket's name needs no file, ends with its last holder, and is as far-reaching as the port
 * itself. Returns the port or -errno. */
static int hold_name(int port, int *hold)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    int length = snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "trainrun-port-%d", port);
    int first = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (first < 0)
        return -errno;
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
    /* Moved up, so that it cannot stand in for a standard stream that was closed. */
    *hold = bind(first, (struct sockaddr *)&name, size) == 0
                ? fcntl(first, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
                : -1;
    int result = *hold < 0 ? -errno : port;
    close(first);
    return result;
}

int network_free_port(bool fixed_range, int ranks, int *hold)
{
    /* The neighbours of an ephemeral port may go to any connection. */
    fixed_range |= ranks > 1;
    /* Other machines may be picking for a job here, and know nothing of our holds. So the search starts
     * at a place that the clock's nanoseconds choose. */
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    unsigned start = (unsigned)now.tv_nsec;
    int result = -EADDRINUSE;
    for (unsigned i = 0; i < FIXED_PORT_COUNT && result == -EADDRINUSE; i++) {
        result = try_port(
            fixed_range ? FIXED_PORT_FIRST + (int)((start % FIXED_PORT_COUNT + i) % FIXED_PORT_COUNT) : 0);
        for (int rank = 1; result > 0 && rank < ranks; rank++)
            if (network_port_problem(result + rank * RANK_PORT_STRIDE))
                result = -EADDRINUSE;
        if (result > 0)
            result = hold_name(result, hold);
    }
    if (result > 0)
        return result;
    errno = -result;
    return 0;
}

int network_port_problem(int port)
{
    int result = port < 1 || port > UINT16_MAX ? -EINVAL : try_port(port);
    return result > 0 ? 0 : -result;
}

/* Of several default routes, the one with the lowest metric is in use. */
static const char *default_interface(const struct machine *machine)
{
    const char *table = machine_read(machine, "/proc/net/route");
    struct words lines = text_split(table ? table : "", "\n");
    const char *interface = NULL;
    long long lowest = 0;
    for (size_t i = 0; i < lines.count; i++) {
        struct words route = text_split(lines.items[i], "\t");
        if (route.count <= ROUTE_MASK || !text_equal(route.items[ROUTE_DESTINATION], "00000000") ||
            !text_equal(route.items[ROUTE_MASK], "00000000"))
            continue;
        long long metric = probe_number(route.items[ROUTE_METRIC]);
        if (!interface || metric < lowest) {
            interface = route.items[ROUTE_INTERFACE];
            lowest = metric;
        }
    }
    return interface;
}

/* The first IPv4 address of the interface `name`, or with NULL of any but the loopback. */
static const char *address_among(const struct ifaddrs *interfaces, const char *name)
{
    for (const struct ifaddrs *entry = interfaces; entry; entry = entry->ifa_next) {
        bool wanted = name ? text_equal(entry->ifa_name, name) : !(entry->ifa_flags & IFF_LOOPBACK);
        if (!wanted || !(entry->ifa_flags & IFF_UP) || !entry->ifa_addr ||
            entry->ifa_addr->sa_family != AF_INET)
            continue;
        struct sockaddr_in address;
        char text[INET_ADDRSTRLEN];
        memcpy(&address, entry->ifa_addr, sizeof address);
        return text_copy(inet_ntop(AF_INET, &address.sin_addr, text, sizeof text));
    }
    return NULL;
}

const char *network_local_address(const struct machine *machine)
{
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) != 0)
        return NULL;
    const char *address = address_among(interfaces, default_interface(machine));
    if (!address)
        address = address_among(interfaces, NULL);
    freeifaddrs(interfaces);
    return address;
}

/* Far apart, since the steps of one job have consecutive ports. */
int network_port_of_attempt(int first_port, int attempt)
{
    enum { STRIDE = 101 };
    return FIXED_PORT_FIRST +
           (first_port - FIXED_PORT_FIRST + attempt % FIXED_PORT_COUNT * STRIDE) % FIXED_PORT_COUNT;
}
