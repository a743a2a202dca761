#include "base/wary.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"

enum { PATIENCE_NS = 1000 * 1000 };

/* The kernel stops lingering once a signal is pending, for all the sockets that one call drops. Clearing SO_LINGER
 * would not do: the sender may keep a copy to set it again, or wrap the socket in another's queue. */
struct interrupter {
    timer_t timer;
    bool is_set;
};

static void on_interruption(UNUSED int number)
{
}

/* It repeats, since the first signal may come before the call has begun. */
static struct interrupter interrupter_start(void)
{
    static const struct itimerspec pace = {{.tv_nsec = PATIENCE_NS}, {.tv_nsec = PATIENCE_NS}};
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGURG};
    struct interrupter interrupter = {0};
    sigaction(SIGURG, &(struct sigaction){.sa_handler = on_interruption, .sa_flags = SA_RESTART}, NULL);
    interrupter.is_set = timer_create(CLOCK_MONOTONIC, &event, &interrupter.timer) == 0;
    if (interrupter.is_set)
        timer_settime(interrupter.timer, 0, &pace, NULL);
    return interrupter;
}

static void interrupter_stop(struct interrupter *interrupter)
{
    if (interrupter->is_set)
        timer_delete(interrupter->timer);
}

ssize_t wary_receive(int socket, void *space, size_t size, int flags)
{
    CLEANUP(interrupter_stop) struct interrupter interrupter = interrupter_start();
    struct msghdr message = {.msg_iov = &(struct iovec){space, size}, .msg_iovlen = 1};
    ssize_t count = recvmsg(socket, &message, flags);
    if (count < 0 || !(message.msg_flags & MSG_CTRUNC))
        return count;
    errno = EPERM;
    return -1;
}

void wary_close(int *fd)
{
    if (*fd < 0)
        return;
    CLEANUP(interrupter_stop) struct interrupter interrupter = interrupter_start();
    fd_close(fd);
}

bool wary_close_range(unsigned first, unsigned last)
{
    CLEANUP(interrupter_stop) struct interrupter interrupter = interrupter_start();
    return close_range(first, last, 0) == 0;
}
