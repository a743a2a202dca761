#include "gateway/keeper/streams/terminal_relay.h"

#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "base/file.h"
#include "gateway/keeper/streams/screen_modes.h"

/* Nothing tells a running job that it is now in the foreground, or that a line has been read, so the relay looks. */
enum { CHUNK_BYTES = 4096, LOOK_AGAIN_MS = 50, LAST_CHUNKS = 256 };

/* The settings by which a program asks for keys, and which ours takes over while it is shared. */
static const tcflag_t mirrored_local = ICANON | ECHO | ISIG, mirrored_input = ICRNL | IXON, mirrored_output = ONLCR;

struct relay {
    struct terminal_ends ends;
    bool is_suspended, has_hung_up;
    bool holds_terminal; /* it has `applied` in place of `saved` */
    struct termios saved, applied;
    struct buffer keys; /* on their way to the pty */
    struct screen_modes modes;
};

bool terminal_is_foreground(int fd)
{
    /* There is no job control on a terminal that is not our controlling one. */
    pid_t group = tcgetpgrp(fd);
    return group < 0 || group == getpgrp();
}

static bool is_alike(const struct termios *one, const struct termios *other)
{
    return one->c_iflag == other->c_iflag && one->c_oflag == other->c_oflag && one->c_lflag == other->c_lflag;
}

static bool is_readable(int fd)
{
    struct pollfd watched = {.fd = fd, .events = POLLIN};
    return poll(&watched, 1, 0) > 0 && watched.revents == POLLIN;
}

static void copy_size(const struct relay *relay)
{
    struct winsize size;
    if (ioctl(relay->ends.screen, TIOCGWINSZ, &size) == 0)
        ioctl(relay->ends.master, TIOCSWINSZ, &size);
}

static void read_keys(struct relay *relay)
{
    ssize_t count = read(relay->ends.keyboard, buffer_reserve(&relay->keys, CHUNK_BYTES), CHUNK_BYTES);
    struct termios inner;
    if (count > 0)
        buffer_commit(&relay->keys, count);
    else if (count == 0 && tcgetattr(relay->ends.slave, &inner) == 0)
        buffer_append_byte(&relay->keys, (char)inner.c_cc[VEOF]);
}

/* Settings that are no longer ours are a shell's, which has taken the terminal back, and must stay. */
static void release(struct relay *relay, int when)
{
    struct termios now;
    if (relay->holds_terminal && tcgetattr(relay->ends.keyboard, &now) == 0 && is_alike(&now, &relay->applied))
        tcsetattr(relay->ends.keyboard, when, &relay->saved);
    relay->holds_terminal = false;
}

static tcflag_t blend(tcflag_t outer, tcflag_t inner, tcflag_t mask)
{
    return (outer & ~mask) | (inner & mask);
}

static void hold(struct relay *relay, const struct termios *inner)
{
    if (!relay->holds_terminal && tcgetattr(relay->ends.keyboard, &relay->saved) < 0)
        return;
    struct termios wanted = relay->saved;
    if (relay->ends.is_shared) {
        wanted.c_lflag = blend(wanted.c_lflag, inner->c_lflag, mirrored_local);
        wanted.c_iflag = blend(wanted.c_iflag, inner->c_iflag, mirrored_input);
        wanted.c_oflag = blend(wanted.c_oflag, inner->c_oflag, mirrored_output);
        wanted.c_cc[VMIN] = 1;
    } else {
        cfmakeraw(&wanted);
        /* An end of file that was typed ahead would turn into a NUL. */
        while (!relay->holds_terminal && buffer_size(&relay->keys) < CHUNK_BYTES && is_readable(relay->ends.keyboard) &&
               terminal_is_foreground(relay->ends.keyboard))
            read_keys(relay);
    }
    if (!relay->holds_terminal || !is_alike(&wanted, &relay->applied))
        relay->holds_terminal = tcsetattr(relay->ends.keyboard, TCSANOW, &wanted) == 0;
    relay->applied = wanted;
}

/* Whether a line that is typed now is the workload's: no other program of the pipeline has asked for keys, and the last
 * line has been read. An end of file, for one, is such only if it comes alone. */
static bool takes_a_line(const struct relay *relay)
{
    struct termios outer;
    return relay->ends.is_standard_input && tcgetattr(relay->ends.keyboard, &outer) == 0 &&
           (relay->holds_terminal || (outer.c_lflag & mirrored_local) == mirrored_local) &&
           !is_readable(relay->ends.slave);
}

/* Brings our terminal's settings up to date, and says whether its keys are the workload's. */
static bool settle(struct relay *relay)
{
    struct termios inner;
    if (relay->is_suspended || !terminal_is_foreground(relay->ends.keyboard) ||
        tcgetattr(relay->ends.slave, &inner) < 0) {
        release(relay, TCSANOW);
        return false;
    }
    if (relay->ends.is_shared && (inner.c_lflag & mirrored_local) == mirrored_local) {
        release(relay, TCSANOW);
        return takes_a_line(relay);
    }
    if (!relay->holds_terminal)
        copy_size(relay);
    hold(relay, &inner);
    return relay->holds_terminal;
}

/* Returns whether there was anything. A packet is a byte of status, and output after it if that is 0. */
static bool show_output(struct relay *relay)
{
    char packet[1 + CHUNK_BYTES];
    ssize_t count = read(relay->ends.master, packet, sizeof packet);
    if (count <= 0)
        return false;
    struct span output = {packet + 1, count - 1};
    screen_modes_note(&relay->modes, output);
    tail_append(relay->ends.errors, output);
    relay->has_hung_up |= !fd_write_all(relay->ends.screen, output) && errno == EIO;
    return true;
}

/* Bounded, since processes that have not been stopped may write on. */
static void show_last_output(struct relay *relay)
{
    for (int i = 0; i < LAST_CHUNKS && show_output(relay); i++)
        continue;
}

static bool obey(struct relay *relay, int orders)
{
    char order;
    if (read(orders, &order, 1) != 1)
        return false;
    if (order == TERMINAL_SUSPEND)
        show_last_output(relay);
    if (order != TERMINAL_RESIZE) {
        /* Also before resuming: a shell may have changed the settings while the job was stopped. */
        release(relay, TCSANOW);
        relay->is_suspended = order == TERMINAL_SUSPEND;
    }
    copy_size(relay);
    return order != TERMINAL_SUSPEND || write(orders, &order, 1) == 1;
}

static bool take_turn(struct relay *relay, int orders)
{
    bool has_keyboard = settle(relay), has_keys = buffer_size(&relay->keys);
    struct pollfd watched[] = {
        {.fd = orders, .events = POLLIN},
        {.fd = relay->ends.master, .events = POLLIN | (has_keys ? POLLOUT : 0)},
        {.fd = relay->ends.keyboard, .events = has_keyboard && !has_keys ? POLLIN : 0},
    };
    if (poll(watched, COUNT(watched), has_keyboard || relay->is_suspended ? -1 : LOOK_AGAIN_MS) < 0)
        return false;
    if (watched[0].revents)
        return obey(relay, orders);
    if (watched[1].revents & POLLOUT) {
        ssize_t count = write(relay->ends.master, buffer_view(&relay->keys).ptr, buffer_size(&relay->keys));
        buffer_consume(&relay->keys, count > 0 ? count : 0);
    }
    if (watched[1].revents & POLLIN)
        show_output(relay);
    if (watched[2].revents & ~POLLIN)
        relay->has_hung_up = true;
    else if (watched[2].revents && settle(relay) && is_readable(relay->ends.keyboard))
        read_keys(relay);
    return true;
}

void terminal_relay_run(const struct terminal_ends *ends, int orders)
{
    struct relay relay = {.ends = *ends, .is_suspended = true};
    while (take_turn(&relay, orders)) {
        if (!relay.has_hung_up)
            continue;
        /* The workload's terminal goes the way that ours went. */
        fd_close(&relay.ends.master);
        relay.ends.keyboard = -1;
        relay.is_suspended = true;
    }
    show_last_output(&relay);
    CLEANUP(buffer_free) struct buffer undo = {0};
    screen_modes_append_undo(&relay.modes, &undo);
    UNUSED bool is_undone = fd_write_all(relay.ends.screen, buffer_view(&undo));
    /* What waits to be read may be the terminal's answer to a query of the workload's, which is not for the shell. */
    release(&relay, TCSAFLUSH);
    buffer_free(&relay.keys);
}
