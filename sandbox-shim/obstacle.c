#include "sandbox-shim/obstacle.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/file.h"

static const struct {
    const char *setting, *value, *fix;
} settings[] = {
    {"/proc/sys/user/max_user_namespaces", "0",
     "user namespaces are turned off; as root, run `sysctl user.max_user_namespaces=16384`"},
    {"/proc/sys/kernel/unprivileged_userns_clone", "0",
     "user namespaces are for root only; as root, run `sysctl kernel.unprivileged_userns_clone=1`"},
    {"/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1",
     "AppArmor restricts user namespaces; give lychgate-shim a profile with the rule `userns,`"},
};

static const char *find_fix(int number)
{
    for (size_t i = 0; i < COUNT(settings); i++) {
        CLEANUP(buffer_free) struct buffer value = {0};
        if (file_read(settings[i].setting, 64, &value, &(struct error){0}) &&
            span_equal(span_trim(buffer_view(&value)), span_view_string(settings[i].value)))
            return settings[i].fix;
    }
    if (number == ENOSPC)
        return "a limit on namespaces is reached; raise those in /proc/sys/user, or end other sandboxes";
    if (number == ENOSYS || number == EINVAL)
        return "use Linux 5.19 or later, with every kind of namespace";
    return "in a container, lift what forbids namespaces and masks /proc; for Docker, run as an ordinary user with "
           "`--security-opt seccomp=unconfined --security-opt apparmor=unconfined "
           "--security-opt systempaths=unconfined`";
}

bool obstacle_explain(struct error *error, const char *format, ...)
{
    int number = errno;
    char cause[sizeof error->cause];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    const char *fix = find_fix(number);
    errno = number;
    return error_set_errno(error, fix, "%s", cause);
}
