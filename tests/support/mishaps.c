/* A library that copies of lychgate's programs load, through which a test fails an allocation or sets the wall
 * clock. The orders are in a file that each process maps before it is confined; see mishaps.py. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

enum role { NOBODY, KEEPER, PROXY, SHIM, SERVER, HELPER };

static struct orders {
    int64_t victim;              /* a role */
    _Atomic int64_t allocations; /* counts the victim's */
    int64_t failing_allocation;  /* from 1 */
    int64_t clock_s;             /* how far everyone's wall clock is ahead */
} *orders;
static enum role role;

void *real_malloc(size_t size) __asm__("__libc_malloc");
void *real_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *real_realloc(void *memory, size_t size) __asm__("__libc_realloc");

/* Couriers and workers are forks of a keeper or a server. The shim's forks keep its role. */
static void become_helper(void)
{
    role = role == SHIM ? SHIM : HELPER;
}

__attribute__((constructor)) static void read_orders(int count, char **arguments)
{
    const char *verb = count > 1 ? arguments[1] : "";
    role = strstr(arguments[0], "lychgate-shim") ? SHIM
           : strcmp(verb, "internal-proxy") == 0 ? PROXY
           : strcmp(verb, "serve") == 0          ? SERVER
                                                 : KEEPER;
    pthread_atfork(NULL, NULL, become_helper);
    int fd = open("/srv/lab/files/orders", O_RDWR);
    orders = mmap(NULL, sizeof *orders, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (orders == MAP_FAILED)
        abort();
    close(fd);
}

static bool fails(void)
{
    if (!orders || orders->victim != role || ++orders->allocations != orders->failing_allocation)
        return false;
    errno = ENOMEM;
    return true;
}

void *malloc(size_t size)
{
    return fails() ? NULL : real_malloc(size);
}

void *calloc(size_t nmemb, size_t size)
{
    return fails() ? NULL : real_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
    return size && fails() ? NULL : real_realloc(ptr, size);
}

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    int result = (int)syscall(SYS_clock_gettime, clock_id, tp);
    if (orders && (clock_id == CLOCK_REALTIME || clock_id == CLOCK_REALTIME_COARSE))
        tp->tv_sec += orders->clock_s;
    return result;
}

int gettimeofday(struct timeval *restrict tv, __attribute__((unused)) void *restrict tz)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    *tv = (struct timeval){now.tv_sec, now.tv_nsec / 1000};
    return 0;
}

time_t time(time_t *timer)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    if (timer)
        *timer = now.tv_sec;
    return now.tv_sec;
}
