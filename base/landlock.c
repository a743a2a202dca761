#include "base/landlock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"

enum { SCOPES_SINCE_VERSION = 6 };

/* Execute, write, read, truncate, device ioctls and connect: those that apply to more than folders. */
static const uint64_t file_rights = 0x7 | 1 << 14 | 1 << 15 | LANDLOCK_RIGHT_UNIX_SOCKET;

static const char fix[] = "run `lychgate doctor` to see what this kernel lacks";

static long version(void)
{
    return syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
}

static uint64_t rights_of_version(long known)
{
    static const unsigned count_by_version[] = {0, 13, 14, 15, 15, 16, 16, 16, 16, 17};
    size_t index = known < 0 ? 0 : known < (long)COUNT(count_by_version) ? (size_t)known : COUNT(count_by_version) - 1;
    return (1ULL << count_by_version[index]) - 1;
}

uint64_t landlock_known_rights(void)
{
    return rights_of_version(version());
}

bool landlock_begin(uint64_t rights, uint64_t scopes, struct landlock *out, struct error *error)
{
    long known = version();
    *out = (struct landlock){.fd = -1, .handled = rights & rights_of_version(known)};
    /* These three say that there is none: not built, switched off, or hidden by a container's filter. */
    if (known < 0 && errno != ENOSYS && errno != EOPNOTSUPP && errno != EPERM)
        return error_set_errno(error, fix, "cannot tell whether the kernel has Landlock");
    struct {
        uint64_t files, network, scopes;
    } ruleset = {.files = out->handled, .scopes = known >= SCOPES_SINCE_VERSION ? scopes : 0};
    if (!ruleset.files && !ruleset.scopes)
        return true;
    out->fd = (int)syscall(SYS_landlock_create_ruleset, &ruleset, sizeof ruleset, 0);
    return out->fd >= 0 || error_set_errno(error, fix, "cannot make a Landlock ruleset");
}

bool landlock_allow(const struct landlock *landlock, const char *path, uint64_t rights, struct error *error)
{
    if (!(rights & landlock->handled))
        return true;
    CLEANUP(fd_close) int fd = open(path, O_PATH | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return errno == ENOENT || error_set_errno(error, fix, "cannot open %s for Landlock", path);
    struct landlock_path_beneath_attr rule = {
        .allowed_access = rights & landlock->handled & (S_ISDIR(status.st_mode) ? UINT64_MAX : file_rights),
        .parent_fd = fd,
    };
    return !rule.allowed_access ||
           syscall(SYS_landlock_add_rule, landlock->fd, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0 ||
           error_set_errno(error, fix, "cannot add a Landlock rule for %s", path);
}

bool landlock_enforce(const struct landlock *landlock, struct error *error)
{
    return landlock->fd < 0 || syscall(SYS_landlock_restrict_self, landlock->fd, 0) == 0 ||
           error_set_errno(error, fix, "cannot enforce a Landlock ruleset");
}

void landlock_close(struct landlock *landlock)
{
    fd_close(&landlock->fd);
}
