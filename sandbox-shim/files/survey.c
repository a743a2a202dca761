#include "sandbox-shim/files/survey.h"

#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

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

static void add_entry(struct survey *survey, const char *path, struct arena *arena)
{
    char real[PATH_MAX], link[PATH_MAX];
    if (!realpath(path, real))
        return;
    /* Links into /usr stay links: that is a merged /usr, and how programs learn the time zone's name. */
    ssize_t length = span_starts_with(span_view_string(real), SPAN("/usr/")) ? readlink(path, link, sizeof link) : -1;
    struct span source = length > 0 ? (struct span){link, length} : span_view_string(real);
    struct survey_entry entry = {arena_copy(arena, span_view_string(path)).ptr, arena_copy(arena, source).ptr,
                                 length > 0};
    *ARENA_PUSH(arena, survey->entries, survey->count) = entry;
}

struct survey survey_take(struct arena *arena)
{
    struct survey survey = {0};
    for (size_t i = 0; i < COUNT(host_paths); i++) {
        CLEANUP(globfree) glob_t found = {0};
        if (glob(host_paths[i], GLOB_BRACE | GLOB_NOSORT, NULL, &found) == 0)
            for (size_t k = 0; k < found.gl_pathc; k++)
                add_entry(&survey, found.gl_pathv[k], arena);
    }
    CLEANUP(globfree) glob_t etc = {0};
    if (glob("/etc/*", GLOB_NOSORT, NULL, &etc) != 0)
        return survey;
    for (char **path = etc.gl_pathv; *path; path++)
        for (size_t i = 0; i < COUNT(etc_prefixes); i++)
            if (span_starts_with(span_view_string(*path), span_view_string(etc_prefixes[i])))
                add_entry(&survey, *path, arena);
    return survey;
}
