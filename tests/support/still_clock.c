/* A library that copies of lychgate's programs load, through which a test holds their steady clock still and moves it
 * on. No wait lasts long, so that each process soon sees the new time. See still_clock.py. */
#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { MILLISECOND_NS = 1000 * 1000, SECOND_NS = 1000 * MILLISECOND_NS, LONGEST_WAIT_MS = 5 };

static const struct {
    _Atomic int64_t held_ns, ahead_ns; /* it stands at the first, unless that is 0 */
} *dial;
static __typeof__(clock_gettime) *real_clock_gettime;
static __typeof__(epoll_wait) *real_epoll_wait;
static __typeof__(poll) *real_poll;
static __typeof__(ppoll) *real_ppoll;
static int64_t alarm_ns;
static pid_t alarmed; /* a fork does not inherit an alarm */

const char *sanitizer_options(void) __asm__("__asan_default_options");

const char *sanitizer_options(void)
{
    return "verify_asan_link_order=0";
}

static void find_real_calls(void)
{
    real_clock_gettime = dlsym(RTLD_NEXT, "clock_gettime");
    real_epoll_wait = dlsym(RTLD_NEXT, "epoll_wait");
    real_poll = dlsym(RTLD_NEXT, "poll");
    real_ppoll = dlsym(RTLD_NEXT, "ppoll");
}

__attribute__((constructor)) static void map_dial(void)
{
    find_real_calls();
    int fd = open("/srv/lab/files/dial", O_RDONLY);
    dial = mmap(NULL, sizeof *dial, PROT_READ, MAP_SHARED, fd, 0);
    if (dial == MAP_FAILED)
        abort();
    close(fd);
}

static int64_t now_ns(void)
{
    struct timespec now = {0};
    real_clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t held_ns = dial->held_ns;
    return held_ns ? held_ns : now.tv_sec * SECOND_NS + now.tv_nsec + dial->ahead_ns;
}

static void ring_if_due(void)
{
    if (alarmed && alarmed == getpid() && now_ns() >= alarm_ns)
        raise(SIGALRM);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's own names are reserved. */
int clock_gettime(clockid_t clock, struct timespec *out)
{
    if (!dial)
        find_real_calls(); /* other libraries' constructors ask too */
    if (!dial || (clock != CLOCK_MONOTONIC && clock != CLOCK_MONOTONIC_COARSE && clock != CLOCK_BOOTTIME))
        return real_clock_gettime(clock, out);
    int64_t ns = now_ns();
    *out = (struct timespec){ns / SECOND_NS, ns % SECOND_NS};
    return 0;
}

/* It goes off in `poll` or `ppoll`, where those who set one wait. */
unsigned alarm(unsigned seconds)
{
    alarm_ns = now_ns() + (int64_t)seconds * SECOND_NS;
    alarmed = seconds ? getpid() : 0;
    return 0;
}

/* Its callers look at the clock themselves. */
int epoll_wait(int fd, struct epoll_event *events, int count, int timeout_ms)
{
    return real_epoll_wait(fd, events, count, timeout_ms > LONGEST_WAIT_MS ? LONGEST_WAIT_MS : timeout_ms);
}

int poll(struct pollfd *fds, nfds_t count, int timeout_ms)
{
    int64_t end_ns = now_ns() + (int64_t)timeout_ms * MILLISECOND_NS;
    for (;;) {
        ring_if_due();
        int ready = real_poll(fds, count, timeout_ms > 0 ? LONGEST_WAIT_MS : timeout_ms);
        if (ready || now_ns() >= end_ns)
            return ready;
    }
}

int ppoll(struct pollfd *fds, nfds_t count, const struct timespec *timeout, const sigset_t *signals)
{
    if (!timeout)
        return real_ppoll(fds, count, NULL, signals);
    int64_t end_ns = now_ns() + timeout->tv_sec * SECOND_NS + timeout->tv_nsec;
    for (;;) {
        ring_if_due();
        int ready = real_ppoll(fds, count, &(struct timespec){0, (long)LONGEST_WAIT_MS * MILLISECOND_NS}, signals);
        if (ready || now_ns() >= end_ns)
            return ready;
    }
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
