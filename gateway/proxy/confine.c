#include "gateway/proxy/confine.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/landlock.h"
#include "base/memory.h"
#include "certs/roots.h"
#include "gateway/net/resolver.h"

enum { NOBODY = 65534 };

static const char fix[] = "run `lychgate doctor` to see what this machine lacks";

static const int allowed_calls[] = {
    /* Descriptors. */
    SCMP_SYS(read),
    SCMP_SYS(write),
    SCMP_SYS(readv),
    SCMP_SYS(writev),
    SCMP_SYS(close),
    SCMP_SYS(fstat),
    SCMP_SYS(epoll_ctl),
    SCMP_SYS(epoll_wait),
    SCMP_SYS(epoll_pwait),
    SCMP_SYS(epoll_pwait2),
    SCMP_SYS(poll),
    SCMP_SYS(ppoll),
    /* Sockets. */
    SCMP_SYS(accept4),
    SCMP_SYS(connect),
    SCMP_SYS(shutdown),
    SCMP_SYS(recvfrom),
    SCMP_SYS(sendto),
    SCMP_SYS(recvmsg),
    SCMP_SYS(sendmsg),
    SCMP_SYS(getsockname),
    SCMP_SYS(getsockopt),
    SCMP_SYS(setsockopt),
    /* The process itself. */
    SCMP_SYS(brk),
    SCMP_SYS(munmap),
    SCMP_SYS(mremap),
    SCMP_SYS(madvise),
    SCMP_SYS(sigaltstack), /* AddressSanitizer asks before each call that does not return */
    SCMP_SYS(futex),
    SCMP_SYS(getrandom),
    SCMP_SYS(clock_gettime),
    SCMP_SYS(gettimeofday),
    SCMP_SYS(getpid),
    SCMP_SYS(restart_syscall),
    SCMP_SYS(exit_group),
};

struct condition {
    int call;
    struct scmp_arg_cmp tests[3];
};

/* clang-format off */
#define IS(index, value) {index, SCMP_CMP_EQ, value, 0}
#define MASKED(index, mask, value) {index, SCMP_CMP_MASKED_EQ, mask, value}
/* clang-format on */

static const struct condition allowed_if[] = {
    {SCMP_SYS(socket), {IS(0, AF_INET)}},
    {SCMP_SYS(socket), {IS(0, AF_INET6)}},
    {SCMP_SYS(mmap), {MASKED(2, PROT_EXEC, 0), MASKED(3, MAP_ANONYMOUS, MAP_ANONYMOUS)}},
    {SCMP_SYS(mprotect), {MASKED(2, PROT_EXEC, 0)}},
    /* Neither F_SETOWN nor O_ASYNC, which send signals. */
    {SCMP_SYS(fcntl), {IS(1, F_GETFL)}},
    {SCMP_SYS(fcntl), {IS(1, F_SETFD)}},
    {SCMP_SYS(fcntl), {IS(1, F_SETFL), MASKED(2, O_NONBLOCK | O_ASYNC, O_NONBLOCK)}},
};

static const struct condition allowed_with_landlock[] = {
    {SCMP_SYS(openat), {MASKED(2, O_ACCMODE | O_CREAT | O_TRUNC | O_PATH, O_RDONLY)}},
    {SCMP_SYS(newfstatat), {{0}}},
    /* Libraries that were built for a glibc before 2.33 use these two. */
    {SCMP_SYS(stat), {{0}}},
    {SCMP_SYS(lstat), {{0}}},
    /* Recent releases of c-ares measure the hosts file so. */
    {SCMP_SYS(lseek), {{0}}},
};

bool confine_allows_reading(void)
{
    return landlock_known_rights() != 0;
}

/* In a user namespace with one id, such as `unshare -r` makes, root is some ordinary user of the host. */
static bool is_borrowed_root(void)
{
    CLEANUP(buffer_free) struct buffer map = {0};
    struct span inside, outside;
    if (!file_read("/proc/self/uid_map", 4096, &map, &(struct error){0}))
        return false;
    span_split(span_trim(buffer_view(&map)), ' ', &inside, &outside);
    return span_equal(inside, SPAN("0")) && !span_starts_with(span_trim(outside), SPAN("0"));
}

static bool drop_privileges(struct error *error)
{
    if (geteuid() == 0 && (setgroups(0, NULL) < 0 || setgid(NOBODY) < 0 || setuid(NOBODY) < 0) && !is_borrowed_root())
        return error_set(error, "start lychgate outside this user namespace, or as an ordinary user",
                         "the proxy cannot give up root, since this user namespace has no other user for it");
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    return (syscall(SYS_capset, &header, none) == 0 && prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) == 0 &&
            prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0) ||
           error_set_errno(error, fix, "the proxy cannot give up its privileges");
}

/* A terminal is open for reading too, which would give away what the user types. Standard output is /dev/null. */
static bool stop_reading_terminal(struct error *error)
{
    if (!isatty(STDERR_FILENO))
        return true;
    CLEANUP(fd_close) int fd = open("/proc/self/fd/2", O_WRONLY | O_NOCTTY | O_CLOEXEC);
    return dup2(fd < 0 ? STDOUT_FILENO : fd, STDERR_FILENO) >= 0 ||
           error_set_errno(error, NULL, "the proxy cannot let go of the terminal");
}

static bool limit_files(struct error *error)
{
    CLEANUP(landlock_close) struct landlock landlock = {.fd = -1};
    if (!landlock_begin(UINT64_MAX, LANDLOCK_SCOPES_ABSTRACT_SOCKETS | LANDLOCK_SCOPES_SIGNALS, &landlock, error) ||
        !landlock_allow(&landlock, RESOLVER_HOSTS_FILE, LANDLOCK_ACCESS_FS_READ_FILE, error))
        return false;
    for (const char *const *folder = roots_folders; *folder; folder++)
        if (!landlock_allow(&landlock, *folder, LANDLOCK_ACCESS_FS_READ_FILE, error))
            return false;
    return landlock_enforce(&landlock, error);
}

static int allow_all_of(scmp_filter_ctx filter, const struct condition *conditions, size_t count)
{
    int result = 0;
    for (size_t i = 0; i < count && result == 0; i++) {
        unsigned tests = 0;
        while (tests < COUNT(conditions[i].tests) && conditions[i].tests[tests].op)
            tests++;
        result = seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, conditions[i].call, tests, conditions[i].tests);
    }
    return result;
}

/* `result` is that of adding the rules. */
static bool load_filter(scmp_filter_ctx filter, int result, struct error *error)
{
    if (result == 0)
        result = seccomp_load(filter);
    seccomp_release(filter);
    return result == 0 || error_set(error, fix, "cannot load the proxy's seccomp filter: %s", strerror(-result));
}

/* Without O_APPEND, earlier records could be overwritten. A filter of allowed calls cannot leave out one descriptor:
 * the kernel reads only the lower half of the number, and "is not" compares all of it. */
static bool keep_appending(int log, struct error *error)
{
    scmp_filter_ctx filter = memory_require(seccomp_init(SCMP_ACT_ALLOW));
    struct scmp_arg_cmp is_log = MASKED(0, UINT32_MAX, (scmp_datum_t)log);
    return load_filter(filter, seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(fcntl), 1, &is_log),
                       error);
}

static bool limit_calls(bool allows_reading, struct error *error)
{
    scmp_filter_ctx filter = memory_require(seccomp_init(SCMP_ACT_ERRNO(EPERM)));
    int result = allow_all_of(filter, allowed_if, COUNT(allowed_if));
    for (size_t i = 0; i < COUNT(allowed_calls) && result == 0; i++)
        result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed_calls[i], 0);
    if (result == 0 && allows_reading)
        result = allow_all_of(filter, allowed_with_landlock, COUNT(allowed_with_landlock));
    return load_filter(filter, result, error);
}

bool confine_self(int log, struct error *error)
{
    bool allows_reading = confine_allows_reading();
    return stop_reading_terminal(error) && drop_privileges(error) && limit_files(error) && keep_appending(log, error) &&
           limit_calls(allows_reading, error);
}
