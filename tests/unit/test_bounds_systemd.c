/* The wait for systemd has an end. The clock moves only by the waits that are asked for, and those take no time. */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "gateway/keeper/limits/scope.h"
#include "tests/unit/unit.h"

enum { SECOND_NS = 1000 * 1000 * 1000 };

static int64_t now_ns = SECOND_NS;

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's own names are reserved. */
int clock_gettime(UNUSED clockid_t clock, struct timespec *out)
{
    *out = (struct timespec){now_ns / SECOND_NS, now_ns % SECOND_NS};
    return 0;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* These stand for ppoll, and for the form of that which a fortified library calls. */
int wait_in_no_time(struct pollfd *fds, nfds_t count, const struct timespec *timeout) __asm__("ppoll");
int fortified_wait(struct pollfd *fds, nfds_t count, const struct timespec *timeout) __asm__("__ppoll_chk");

int wait_in_no_time(struct pollfd *fds, nfds_t count, const struct timespec *timeout)
{
    int ready = poll(fds, count, 0);
    now_ns += ready ? 0 : timeout->tv_sec * SECOND_NS + timeout->tv_nsec;
    return ready;
}

int fortified_wait(struct pollfd *fds, nfds_t count, const struct timespec *timeout)
{
    return wait_in_no_time(fds, count, timeout);
}

static void a_silent_bus(UNUSED void **state)
{
    char folder[] = "/tmp/lychgate-bus-XXXXXX", bus[sizeof "unix:path=" + sizeof(struct sockaddr_un)];
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/bus", mkdtemp(folder));
    snprintf(bus, sizeof bus, "unix:path=%s", address.sun_path);
    CLEANUP(fd_close) int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    assert_true(bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && listen(fd, 1) == 0);
    assert_true(setenv("DBUS_SYSTEM_BUS_ADDRESS", bus, true) == 0 &&
                setenv("DBUS_SESSION_BUS_ADDRESS", bus, true) == 0);
    uint64_t start_us = clock_steady_us();
    assert_false(scope_start(getpid(), false));
    assert_true(unlink(address.sun_path) == 0 && rmdir(folder) == 0);
    assert_int_equal(clock_steady_us() - start_us, 5 * 1000 * 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_silent_bus)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
