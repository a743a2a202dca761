/* The part of the plan that every sandbox has. */
#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sandbox-shim/files/plan.h"
#include "sandbox-shim/network/network.h"

/* Patterns, for what the host has of them. From /etc come only things that installed programs need, and that are no
 * place for a password: not gitconfig, npmrc, pip.conf, Maven's settings.xml, ssh or apt. */
static const char *const host_paths[] = {
    "/{usr,bin,sbin,lib,lib32,lib64,libx32}",
    "/etc/{alternatives,ld.so.cache,ld.so.conf,ld.so.conf.d}",
    "/etc/{os-release,debian_version,localtime,timezone,locale.alias,protocols,services,mime.types,shells}",
    "/etc/{ssl/openssl.cnf,pki/tls/openssl.cnf,crypto-policies}",
    "/etc/{terminfo,inputrc,vim,fonts,groff,manpath.config,chromium.d}",
    "/etc/{maven/m2.conf,maven/logging,perl,php,R}",
};

/* More of /etc. To glob each of these, the folder would be read again. */
static const char *const etc_prefixes[] = {"/etc/java", "/etc/python3", "/etc/ld-musl-"};

static const char *const devices[] = {"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"};

static const struct {
    const char *path, *text;
} links[] = {
    {"/dev/fd", "/proc/self/fd"},       {"/dev/stdin", "/proc/self/fd/0"}, {"/dev/stdout", "/proc/self/fd/1"},
    {"/dev/stderr", "/proc/self/fd/2"}, {"/dev/ptmx", "pts/ptmx"},         {"/etc/mtab", "/proc/self/mounts"},
};

static const char *const temporary_folders[] = {"/tmp", "/var/tmp", "/dev/shm"};

static void add_host_path(struct plan *plan, const char *found, const struct sandbox_spec *spec)
{
    char real[PATH_MAX], link[PATH_MAX];
    if (!realpath(found, real))
        return;
    const char *path = arena_copy(plan->arena, span_view_string(found)).ptr;
    /* Links into /usr stay links: that is a merged /usr, and how programs learn the time zone's name. */
    ssize_t length = span_starts_with(span_view_string(real), SPAN("/usr/")) ? readlink(path, link, sizeof link) : -1;
    if (length > 0) {
        plan_add(plan, STEP_LINK, path, arena_copy(plan->arena, (struct span){link, length}).ptr);
        return;
    }
    const char *source = arena_copy(plan->arena, span_view_string(real)).ptr;
    plan_add_mount(plan, &(struct sandbox_mount){source, path, SANDBOX_READ_ONLY}, spec);
}

static void add_host_paths(struct plan *plan, const struct sandbox_spec *spec)
{
    for (size_t i = 0; i < COUNT(host_paths); i++) {
        CLEANUP(globfree) glob_t found = {0};
        if (glob(host_paths[i], GLOB_BRACE | GLOB_NOSORT, NULL, &found) == 0)
            for (size_t k = 0; k < found.gl_pathc; k++)
                add_host_path(plan, found.gl_pathv[k], spec);
    }
    CLEANUP(globfree) glob_t etc = {0};
    if (glob("/etc/*", GLOB_NOSORT, NULL, &etc) != 0)
        return;
    for (char **path = etc.gl_pathv; *path; path++)
        for (size_t i = 0; i < COUNT(etc_prefixes); i++)
            if (span_starts_with(span_view_string(*path), span_view_string(etc_prefixes[i])))
                add_host_path(plan, *path, spec);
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

void plan_add_system(struct plan *plan, const struct sandbox_spec *spec, const struct identity *identity)
{
    add_host_paths(plan, spec);
    add_accounts(plan, spec, identity);
    add_names(plan, spec);
    add_devices(plan, spec);
    for (size_t i = 0; i < COUNT(links); i++)
        plan_add(plan, STEP_LINK, links[i].path, links[i].text);
    for (size_t i = 0; i < COUNT(temporary_folders); i++)
        plan_add(plan, STEP_TEMPORARY, temporary_folders[i], NULL)->mode = 01777;

    plan_add(plan, STEP_PROC, "/proc", NULL);
}
