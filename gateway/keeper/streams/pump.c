#include "gateway/keeper/streams/pump.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

/* A workload that has read this much is taken to read it all, and is served in larger steps. */
enum { CHUNK_BYTES = 64 << 10, LENT_MAX_BYTES = 1 << 20 };

struct pump {
    pthread_t thread;
    sem_t has_started;
    int host;
    int pipe;    /* our end */
    int far_end; /* of an input, to see what is left in it */
    int finish;  /* readable once the workload has gone */
    int failure;
    struct tail *tail;
    char chunk[CHUNK_BYTES];
};

/* False if the workload has gone first. */
static bool await(const struct pump *pump, int fd, short events)
{
    struct pollfd watched[] = {{.fd = fd, .events = events}, {.fd = pump->finish, .events = POLLIN}};
    return TEMP_FAILURE_RETRY(poll(watched, COUNT(watched), -1)) > 0 && !watched[1].revents;
}

static int unread_bytes(const struct pump *pump)
{
    int count = 0;
    ioctl(pump->far_end, FIONREAD, &count);
    return count;
}

/* Lends the workload what is in the host's pipe, and takes it out of that only once it has been read. A pipe of one
 * page is writable exactly when it is empty. Returns whether there may be more to copy. */
static bool lend_input(struct pump *pump)
{
    CLEANUP(fd_close) int sink = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (sink < 0 || fcntl(pump->pipe, F_SETPIPE_SZ, PIPE_BUF) < 0)
        return true;
    for (ssize_t total = 0; total < LENT_MAX_BYTES;) {
        if (!await(pump, pump->host, POLLIN))
            return false;
        ssize_t lent = tee(pump->host, pump->pipe, CHUNK_BYTES, SPLICE_F_NONBLOCK);
        if (lent <= 0)
            return lent < 0;
        bool has_room = await(pump, pump->pipe, POLLOUT);
        ssize_t unread = unread_bytes(pump), taken = has_room ? lent : lent - unread;
        if (taken > 0)
            splice(pump->host, NULL, sink, NULL, taken, SPLICE_F_NONBLOCK);
        /* Room beside unread bytes means that the workload has enlarged the pipe. */
        if (!has_room || unread)
            return has_room;
        total += lent;
    }
    fcntl(pump->pipe, F_SETPIPE_SZ, CHUNK_BYTES);
    return true;
}

/* Gives the number of bytes that were read from the host, and adds those that were not passed on to `unsent`. */
static off_t copy_input(struct pump *pump, off_t *unsent)
{
    off_t total = 0;
    while (await(pump, pump->host, POLLIN)) {
        ssize_t count = read(pump->host, pump->chunk, sizeof pump->chunk);
        if (count == 0 || (count < 0 && errno != EAGAIN))
            break;
        struct span rest = {pump->chunk, count > 0 ? count : 0};
        total += (off_t)rest.len;
        while (rest.len && await(pump, pump->pipe, POLLOUT)) {
            count = write(pump->pipe, rest.ptr, rest.len);
            rest = span_skip(rest, count > 0 ? count : 0);
        }
        *unsent += (off_t)rest.len;
    }
    return total;
}

static void *run_input(void *context)
{
    struct pump *pump = context;
    sem_post(&pump->has_started);
    struct stat status;
    bool is_pipe = fstat(pump->host, &status) == 0 && S_ISFIFO(status.st_mode);
    off_t unsent = 0, total = !is_pipe || lend_input(pump) ? copy_input(pump, &unsent) : 0;
    fd_close(&pump->pipe);
    await(pump, -1, 0);
    /* The workload can write into its own pipe, which must not take the file back past where it was. */
    off_t unused = unsent + unread_bytes(pump);
    lseek(pump->host, -(unused < total ? unused : total), SEEK_CUR);
    return NULL;
}

static void *run_output(void *context)
{
    struct pump *pump = context;
    sem_post(&pump->has_started);
    struct pollfd watched[] = {{.fd = pump->pipe, .events = POLLIN}, {.fd = pump->finish, .events = POLLIN}};
    while (TEMP_FAILURE_RETRY(poll(watched, COUNT(watched), -1)) > 0) {
        ssize_t count = read(pump->pipe, pump->chunk, sizeof pump->chunk);
        if (count <= 0)
            break;
        tail_append(pump->tail, (struct span){pump->chunk, count});
        if (!fd_write_all(pump->host, (struct span){pump->chunk, count})) {
            /* A reader that has seen enough, as `head` does, is no fault. */
            pump->failure = errno == EPIPE || errno == ECONNRESET ? 0 : errno;
            break;
        }
    }
    fd_close(&pump->pipe);
    return NULL;
}

static void pump_free(struct pump **pump)
{
    if (*pump) {
        fd_close(&(*pump)->pipe);
        fd_close(&(*pump)->far_end);
        fd_close(&(*pump)->finish);
    }
    memory_free(pump);
}

static bool start(int host, bool is_input, struct tail *tail, struct pump **out, int *workload_end, struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_set_errno(error, NULL, "cannot make a pipe for the workload");
    CLEANUP(fd_close) int theirs = ends[!is_input];
    CLEANUP(pump_free) struct pump *pump = memory_resize(NULL, 1, sizeof *pump);
    pump->host = host;
    pump->failure = 0;
    pump->tail = tail;
    pump->pipe = ends[is_input];
    pump->far_end = is_input ? fcntl(theirs, F_DUPFD_CLOEXEC, 0) : -1;
    pump->finish = eventfd(0, EFD_CLOEXEC);
    if (pump->finish < 0 || (is_input && pump->far_end < 0) || fcntl(pump->pipe, F_SETFL, O_NONBLOCK) < 0)
        return error_set_errno(error, NULL, "cannot set up a pipe for the workload");

    sem_init(&pump->has_started, 0, 0);
    sigset_t all, usual;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &usual);
    int failure = pthread_create(&pump->thread, NULL, is_input ? run_input : run_output, pump);
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    if (failure)
        return error_set(error, "check the limit on your processes", "cannot start a thread: %s", strerror(failure));
#ifdef SANITIZED
    /* A starting thread allocates, and unlike glibc's allocator, ASan's stays locked in a child that is forked then. */
    TEMP_FAILURE_RETRY(sem_wait(&pump->has_started));
#endif
    *workload_end = fd_take(&theirs);
    *out = pump;
    pump = NULL;
    return true;
}

bool pump_start_input(int host, struct pump **out, int *workload_end, struct error *error)
{
    return start(host, true, NULL, out, workload_end, error);
}

bool pump_start_output(int host, struct tail *tail, struct pump **out, int *workload_end, struct error *error)
{
    return start(host, false, tail, out, workload_end, error);
}

bool pump_finish(struct pump **pump, int timeout_ms, int *failure)
{
    if (!*pump)
        return true;
    eventfd_write((*pump)->finish, 1);
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    int64_t nanoseconds = deadline.tv_nsec + (int64_t)timeout_ms * 1000000;
    deadline = (struct timespec){deadline.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
    if (pthread_clockjoin_np((*pump)->thread, NULL, CLOCK_MONOTONIC, &deadline) != 0)
        return false;
    if ((*pump)->failure)
        *failure = (*pump)->failure;
    pump_free(pump);
    return true;
}
