#include "sandbox-shim/obstacle.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/file.h"

#define APPARMOR_LABEL "/proc/self/attr/apparmor/current"

/* Whether a kernel's file starts with `text`. */
static bool says(const char *path, const char *text)
{
    CLEANUP(buffer_free) struct buffer value = {0};
    return file_read(path, PATH_MAX, &value, &(struct error){0}) &&
           span_starts_with(buffer_view(&value), span_view_string(text));
}

static bool is_refusal(int number)
{
    return number == EPERM || number == EACCES;
}

static bool are_namespaces_off(int number)
{
    return number == ENOSPC && says("/proc/sys/user/max_user_namespaces", "0");
}

static bool are_namespaces_used_up(int number)
{
    return number == ENOSPC;
}

static bool are_namespaces_roots(int number)
{
    return number == EPERM && says("/proc/sys/kernel/unprivileged_userns_clone", "0");
}

static bool is_under_dockers_profile(int number)
{
    return is_refusal(number) && says(APPARMOR_LABEL, "docker-default");
}

static bool is_filtered(int number)
{
    return (number == EPERM || number == ENOSYS) && prctl(PR_GET_SECCOMP) > 0 &&
           !says(APPARMOR_LABEL, "unprivileged_userns");
}

static bool is_kernel_old(int number)
{
    return number == ENOSYS || number == EINVAL;
}

/* The first that is present is taken for the cause. */
static const struct {
    bool (*is_present)(int number);
    const char *fix;
} obstacles[] = {
    {are_namespaces_off, "user namespaces are turned off; run `sudo sysctl user.max_user_namespaces=16384`, and put "
                         "that setting in /etc/sysctl.d to keep it"},
    {are_namespaces_used_up, "a limit on namespaces is reached; raise those in /proc/sys/user, or end other sandboxes"},
    {are_namespaces_roots, "user namespaces are for root only; run `sudo sysctl kernel.unprivileged_userns_clone=1`, "
                           "and put that setting in /etc/sysctl.d to keep it"},
    {is_filtered,
     "a seccomp filter, such as a container's, is in force; start Docker or Podman with "
     "`--security-opt seccomp=unconfined`, or take RestrictNamespaces= and SystemCallFilter= off a service"},
    {is_under_dockers_profile,
     "Docker's AppArmor profile forbids mounting; start the container with `--security-opt apparmor=unconfined`"},
    {is_kernel_old, "use Linux 5.19 or later, with every kind of namespace"},
};

/* Ubuntu moves a program that has no profile into one without capabilities when it makes a user namespace. */
static bool lacks_apparmor_profile(void)
{
    return says(APPARMOR_LABEL, "unprivileged_userns") ||
           (says("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1") && !says(APPARMOR_LABEL, "lychgate"));
}

/* The rule is that of deploy/apparmor/lychgate, for wherever this program is. */
static void offer_apparmor_profile(struct error *error)
{
    char path[256] = {0};
    /* It is to be pasted into a shell, and AppArmor has wildcards of its own. */
    bool is_plain = readlink("/proc/self/exe", path, sizeof path - 1) > 0 && strlen(path) < sizeof path - 1;
    for (const char *byte = path; *byte; byte++)
        is_plain &= ascii_is_letter(*byte) || ascii_is_digit(*byte) || strchr("/._+- ", *byte);
    error_set_fix(error,
                  "AppArmor keeps user namespaces from programs with no profile; allow them to this one with `echo "
                  "'abi <abi/4.0>, profile lychgate-local \"%s\" flags=(unconfined) { userns, }' | "
                  "sudo tee /etc/apparmor.d/lychgate-local | sudo apparmor_parser --replace`",
                  is_plain ? path : "/PATH/TO/lychgate-shim");
}

static void find_fix(int number, struct error *error)
{
    for (size_t i = 0; i < COUNT(obstacles); i++) {
        if (obstacles[i].is_present(number)) {
            error_set_fix(error, "%s", obstacles[i].fix);
            return;
        }
    }
    if (is_refusal(number) && lacks_apparmor_profile())
        offer_apparmor_profile(error);
    else if (is_refusal(number))
        error_set_fix(error, "start lychgate outside any chroot; in a container, leave /proc unmasked and writable, as "
                             "Docker does with `--security-opt systempaths=unconfined`");
}

bool obstacle_explain(struct error *error, const char *format, ...)
{
    int number = errno;
    char cause[sizeof error->cause];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    errno = number;
    error_set_errno(error, NULL, "%s", cause);
    /* A container mounts /proc/sys read-only. */
    find_fix(number == EROFS ? EPERM : number, error);
    errno = number;
    return false;
}
