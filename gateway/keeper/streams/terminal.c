#include "gateway/keeper/streams/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/parcel.h"
#include "gateway/keeper/process/child.h"

#define NO_PTY "check that /dev/pts is mounted, or redirect lychgate's input and output"

enum { FIRST_OTHER_FD = STDERR_FILENO + 1 };

/* 0 if `fd` is no terminal. /dev/tty gives the number of the one that it stands for. */
static unsigned terminal_number(int fd)
{
    unsigned number = 0;
    return isatty(fd) && ioctl(fd, TIOCGDEV, &number) == 0 ? number : 0;
}

static bool copy_settings(const struct terminal_ends *ends, struct termios *outer)
{
    struct termios inner;
    struct winsize size;
    if (tcgetattr(ends->keyboard, outer) < 0 || tcgetattr(ends->slave, &inner) < 0 ||
        ioctl(ends->screen, TIOCGWINSZ, &size) < 0)
        return false;
    /* In the background, or in a pipeline, ours may have the passing settings of another program. */
    if (!ends->is_shared && terminal_is_foreground(ends->keyboard))
        inner = *outer;
    if (ends->is_shared) {
        /* EXTPROC leaves editing and echo to our terminal, and reports each change of the settings. */
        inner.c_lflag |= EXTPROC;
        inner.c_oflag &= ~OPOST;
    }
    return tcsetattr(ends->slave, TCSANOW, &inner) == 0 && ioctl(ends->master, TIOCSWINSZ, &size) == 0 &&
           ioctl(ends->master, TIOCPKT, &(int){1}) == 0;
}

/* The keeper's channels must close when it dies, and its pipes when it is done with them. */
static void close_others(const struct terminal_ends *ends, int orders)
{
    int last = orders > ends->slave ? orders : ends->slave;
    last = last > ends->master ? last : ends->master;
    closefrom(last + 1);
    for (int fd = 0; fd < last; fd++)
        if (fd != orders && fd != ends->master && fd != ends->slave && fd != ends->keyboard && fd != ends->screen)
            close(fd);
}

static bool start_relay(struct terminal *terminal, const struct terminal_ends *ends, struct error *error)
{
    CLEANUP(fd_close) int ours = -1;
    CLEANUP(fd_close) int theirs = -1;
    if (!parcel_open_channel(&ours, &theirs))
        return error_set_errno(error, NULL, "cannot make a channel to the terminal's relay");
    sigset_t all, usual;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &usual);
    pid_t pid = fork();
    if (pid == 0) {
        close_others(ends, theirs);
        terminal_relay_run(ends, theirs);
        _exit(EXIT_SUCCESS);
    }
    sigprocmask(SIG_SETMASK, &usual, NULL);
    if (pid < 0)
        return error_set_errno(error, "check the limit on your processes", "cannot start the terminal's relay");
    terminal->relay = pid;
    terminal->orders = fd_take(&ours);
    return true;
}

bool terminal_open(struct terminal *out, int inside[static 3], struct tail *errors, struct error *error)
{
    *out = (struct terminal){.orders = -1};
    unsigned number = 0;
    bool is_on_it[FIRST_OTHER_FD];
    for (int fd = 0; fd < FIRST_OTHER_FD; fd++) {
        unsigned own = terminal_number(fd);
        if (!number) {
            number = own;
            out->keyboard = fd;
        }
        is_on_it[fd] = own && own == number;
    }
    if (!number)
        return true;

    const int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
    CLEANUP(fd_close) int master = posix_openpt(flags | O_NONBLOCK);
    CLEANUP(fd_close) int slave = master >= 0 && unlockpt(master) == 0 ? ioctl(master, TIOCGPTPEER, flags) : -1;
    int other_screen = is_on_it[STDERR_FILENO] ? STDERR_FILENO : STDIN_FILENO;
    struct terminal_ends ends = {.keyboard = out->keyboard,
                                 .screen = is_on_it[STDOUT_FILENO] ? STDOUT_FILENO : other_screen,
                                 .master = master,
                                 .slave = slave,
                                 .errors = is_on_it[STDERR_FILENO] ? errors : NULL,
                                 .is_shared = !is_on_it[STDIN_FILENO] || !is_on_it[STDOUT_FILENO],
                                 .is_standard_input = is_on_it[STDIN_FILENO]};
    if (slave < 0 || !copy_settings(&ends, &out->at_start))
        return error_set_errno(error, NO_PTY, "cannot make a terminal for the workload");
    for (int fd = 0; fd < FIRST_OTHER_FD; fd++)
        if (is_on_it[fd] && (inside[fd] = fcntl(slave, F_DUPFD_CLOEXEC, 0)) < 0)
            return error_set_errno(error, NULL, "cannot give the workload its terminal");
    return start_relay(out, &ends, error);
}

void terminal_order(const struct terminal *terminal, enum terminal_order order)
{
    char byte = (char)order;
    if (terminal->relay && send(terminal->orders, &byte, 1, MSG_NOSIGNAL | MSG_DONTWAIT) == 1 &&
        order == TERMINAL_SUSPEND)
        TEMP_FAILURE_RETRY(recv(terminal->orders, &byte, 1, 0));
}

bool terminal_finish(struct terminal *terminal, int timeout_ms)
{
    if (!terminal->relay)
        return true;
    shutdown(terminal->orders, SHUT_WR);
    if (poll(&(struct pollfd){.fd = terminal->orders, .events = POLLIN}, 1, timeout_ms) <= 0)
        return false;
    if (child_reap(terminal->relay) != 0 && terminal_is_foreground(terminal->keyboard))
        tcsetattr(terminal->keyboard, TCSAFLUSH, &terminal->at_start);
    terminal->relay = 0;
    fd_close(&terminal->orders);
    return true;
}
