/* The part of the plan that every sandbox has. */
#include <limits.h>
#include <unistd.h>

#include "sandbox-shim/files/plan.h"
#include "sandbox-shim/network/network.h"

static const char *const devices[] = {"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"};

static const struct {
    const char *path, *text;
} links[] = {
    {"/dev/fd", "/proc/self/fd"},       {"/dev/stdin", "/proc/self/fd/0"}, {"/dev/stdout", "/proc/self/fd/1"},
    {"/dev/stderr", "/proc/self/fd/2"}, {"/dev/ptmx", "pts/ptmx"},         {"/etc/mtab", "/proc/self/mounts"},
};

static const char *const temporary_folders[] = {"/tmp", "/var/tmp", "/dev/shm"};

static void add_host_paths(struct plan *plan, const struct sandbox_spec *spec, const struct survey *survey)
{
    for (size_t i = 0; i < survey->count; i++) {
        const struct survey_entry *entry = &survey->entries[i];
        if (entry->is_link)
            plan_add(plan, STEP_LINK, entry->path, entry->source);
        else
            plan_add_mount(plan, &(struct sandbox_mount){entry->source, entry->path, SANDBOX_READ_ONLY}, spec);
    }
}

static void add_file(struct plan *plan, const char *path, struct span content)
{
    plan_add(plan, STEP_FILE, path, NULL)->content = content;
}

static void add_accounts(struct plan *plan, const struct sandbox_spec *spec, const struct identity *identity)
{
    bool is_root = identity->uid == 0 || strcmp(spec->user, "root") == 0;
    add_file(plan, "/etc/passwd",
             arena_printf(plan->arena, "%s:x:%u:%u::%s:/bin/sh\n%snobody:x:65534:65534::/nonexistent:/bin/false\n",
                          spec->user, identity->uid, identity->gid, spec->home,
                          is_root ? "" : "root:x:0:0::/root:/bin/sh\n"));
    add_file(plan, "/etc/group",
             arena_printf(plan->arena, "%s:x:%u:\n%snogroup:x:65534:\n", spec->user, identity->gid,
                          is_root ? "" : "root:x:0:\n"));
}

static void add_names(struct plan *plan, const struct sandbox_spec *spec)
{
    char text[ADDRESS_TEXT_BYTES];
    struct address server = network_name_server(&spec->addresses);
    add_file(plan, "/etc/resolv.conf", arena_printf(plan->arena, "nameserver %s\n", address_format(&server, text).ptr));
    add_file(plan, "/etc/hostname", SPAN(SANDBOX_HOST_NAME "\n"));
    add_file(plan, "/etc/hosts", SPAN("127.0.0.1 localhost\n::1 localhost\n127.0.1.1 " SANDBOX_HOST_NAME "\n"));
    add_file(plan, "/etc/nsswitch.conf", SPAN("passwd: files\ngroup: files\nhosts: files dns\n"));
}

static void add_devices(struct plan *plan, const struct sandbox_spec *spec)
{
    for (size_t i = 0; i < COUNT(devices); i++)
        plan_add(plan, STEP_DEVICE, devices[i], devices[i]);
    plan_add(plan, STEP_PTS, "/dev/pts", NULL);
    /* The terminal is not in the sandbox's own /dev/pts, and ttyname() must find it somewhere. */
    for (size_t i = 0; i < COUNT(spec->streams); i++) {
        char path[PATH_MAX];
        if (ttyname_r(spec->streams[i], path, sizeof path) == 0) {
            plan_add(plan, STEP_DEVICE, "/dev/console", arena_copy(plan->arena, span_view_string(path)).ptr);
            break;
        }
    }
}

void plan_add_system(struct plan *plan, const struct sandbox_spec *spec, const struct survey *survey,
                     const struct identity *identity)
{
    add_host_paths(plan, spec, survey);
    add_accounts(plan, spec, identity);
    add_names(plan, spec);
    add_devices(plan, spec);
    for (size_t i = 0; i < COUNT(links); i++)
        plan_add(plan, STEP_LINK, links[i].path, links[i].text);
    for (size_t i = 0; i < COUNT(temporary_folders); i++)
        plan_add(plan, STEP_TEMPORARY, temporary_folders[i], NULL)->mode = 01777;

    plan_add(plan, STEP_PROC, "/proc", NULL);
}
