#include "fake_tree.h"

#include <arpa/inet.h>
#include <errno.h>
#include <sys/socket.h>

#include "trainrun/machine/network.h"

static struct sockaddr_in loopback(int port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons((uint16_t)port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

static int listen_on(int port)
{
    struct sockaddr_in address = loopback(port);
    int server = socket(AF_INET, SOCK_STREAM, 0), on = 1;
    assert_int_equal(setsockopt(server, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on), 0);
    assert_int_equal(bind(server, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(listen(server, 1), 0);
    return server;
}

static int free_port(bool fixed_range)
{
    int hold, port = network_free_port(fixed_range, 1, &hold);
    assert_int_equal(close(hold), 0);
    return port;
}

/* By chance alone, 900 of either range would hold dozens of pairs. */
static void a_port_that_is_held_is_not_picked_again(void **state)
{
    (void)state;
    enum { PICKS = 900 };
    for (int fixed_range = 0; fixed_range < 2; fixed_range++) {
        struct table picked = {0};
        int holds[PICKS];
        for (int i = 0; i < PICKS; i++)
            table_set(&picked, text_format("%d", network_free_port(fixed_range, 1, &holds[i])), "");
        assert_int_equal(picked.count, PICKS);
        for (int i = 0; i < PICKS; i++)
            close(holds[i]);
    }
}

static void a_port_is_busy_while_a_server_listens(void **state)
{
    (void)state;
    int port = free_port(false);
    assert_int_equal(network_port_problem(port), 0);
    int server = listen_on(port);
    assert_int_equal(network_port_problem(port), EADDRINUSE);
    close(server);
    assert_int_equal(network_port_problem(0), EINVAL);
    assert_int_equal(network_port_problem(65536 + port), EINVAL);
}

static void a_connection_that_lingers_does_not_make_it_busy(void **state)
{
    (void)state;
    int port = free_port(true);
    int server = listen_on(port), client = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in address = loopback(port);
    assert_int_equal(connect(client, (struct sockaddr *)&address, sizeof address), 0);
    close(accept(server, NULL, NULL));
    close(client);
    close(server);
    assert_int_equal(network_port_problem(port), 0);
}

static void fixed_ports_vary_within_their_range(void **state)
{
    (void)state;
    int first = free_port(true);
    bool varied = false;
    for (int i = 0; i < 50; i++) {
        int port = free_port(true);
        assert_in_range(port, FIXED_PORT_FIRST, FIXED_PORT_FIRST + FIXED_PORT_COUNT - 1);
        varied |= port != first;
    }
    assert_true(varied);
}

static void the_address_is_that_of_the_best_default_route(void **state)
{
    assert_false(text_equal(network_local_address(*state), "127.0.0.1"));
    fake_file(*state, "/proc/net/route",
              "Iface\tDestination\tGateway \tFlags\tRefCnt\tUse\tMetric\tMask\t\tMTU\n"
              "half0\t00000000\t00000000\t0001\t0\t0\t0\t00000080\t0\n"
              "slow0\t00000000\t00000000\t0001\t0\t0\t600\t00000000\t0\n"
              "lo\t00000000\t00000000\t0001\t0\t0\t100\t00000000\t0");
    assert_string_equal(network_local_address(*state), "127.0.0.1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_port_that_is_held_is_not_picked_again),
        cmocka_unit_test(a_port_is_busy_while_a_server_listens),
        cmocka_unit_test(a_connection_that_lingers_does_not_make_it_busy),
        cmocka_unit_test(fixed_ports_vary_within_their_range),
        FAKE_TEST(the_address_is_that_of_the_best_default_route),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
