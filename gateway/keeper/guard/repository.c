/* The calls that replace these cost milliseconds of start-up. */
#define OPENSSL_SUPPRESS_DEPRECATED

#include "gateway/keeper/guard/repository.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/encoding.h"
#include "base/file.h"
#include "gateway/audit/digest.h"
#include "gateway/keeper/guard/git_config.h"

enum { INDEX_MAX_BYTES = 512 << 20, TRACKED_MAX_BYTES = 16 << 20 };

bool repository_read(const char *path, size_t max_bytes, struct buffer *out)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return false;
    errno = S_ISREG(status.st_mode) ? EFBIG : EINVAL;
    if (!S_ISREG(status.st_mode) || (size_t)status.st_size > max_bytes)
        return false;
    /* The kernel's own files claim to be empty, and reading some of them has effects. */
    if (status.st_size == 0)
        return true;
    struct open_how how = {.flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
    CLEANUP(fd_close) int fd = (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
    if (fd >= 0 && fd_read_all(fd, max_bytes, out))
        return true;
    file_require_resources(path);
    return false;
}

/* A link in /proc leads elsewhere for each process, so the way ends at it. */
static const char *follow(const char *from, const char *path, struct arena *arena)
{
    struct route route = route_trace(from, path, arena);
    for (size_t i = 0; i < route.link_count; i++)
        if (route_is_within(route.links[i], "/proc"))
            return route.links[i];
    return route.end;
}

static bool read_within(const char *folder, const char *name, size_t max_bytes, struct buffer *out)
{
    CLEANUP(arena_free) struct arena arena = {0};
    return repository_has(folder, name) && repository_read(follow(folder, name, &arena), max_bytes, out);
}

const char *repository_read_pointer(const char *folder, const char *name, const char *prefix, struct arena *arena)
{
    /* git takes a .git file of up to this size. */
    enum { POINTER_MAX_BYTES = 1 << 20 };
    CLEANUP(buffer_free) struct buffer text = {0};
    if (!read_within(folder, name, POINTER_MAX_BYTES, &text))
        return NULL;
    struct span path = buffer_view(&text);
    while (span_ends_with(path, SPAN("\n")) || span_ends_with(path, SPAN("\r")))
        path.len--;
    return span_drop_prefix(&path, span_view_string(prefix)) && path.len ? arena_copy(arena, path).ptr : NULL;
}

const char *repository_read_setting(const char *git_folder, const char *section, const char *key, struct arena *arena)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    if (!read_within(git_folder, "config", REPOSITORY_CONFIG_MAX_BYTES, &text))
        return NULL;
    const char *value = NULL;
    CLEANUP(git_config_free) struct git_config config = {.rest = buffer_view(&text)};
    while (git_config_next(&config))
        if (git_config_is(&config, section, key))
            value = arena_copy(arena, buffer_view(&config.value)).ptr;
    return value;
}

bool repository_has(const char *folder, const char *name)
{
    char path[PATH_MAX];
    struct stat status;
    errno = ENAMETOOLONG;
    return snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX && lstat(path, &status) == 0;
}

bool repository_is_git_folder(const char *folder)
{
    if (repository_has(folder, "HEAD") &&
        (repository_has(folder, "commondir") || (repository_has(folder, "objects") && repository_has(folder, "refs"))))
        return true;
    CLEANUP(arena_free) struct arena arena = {0};
    return repository_read_setting(folder, "core", "repositoryformatversion", &arena);
}

struct repository repository_at(const char *top, struct arena *arena)
{
    const char *pointer = repository_read_pointer(top, ".git", "gitdir: ", arena);
    const char *own = follow(top, pointer ? pointer : ".git", arena);
    const char *common = repository_read_pointer(own, "commondir", "", arena);
    return (struct repository){top, own, common ? follow(own, common, arena) : own};
}

bool repository_find(const char *folder, struct arena *arena, struct repository *out)
{
    for (; !repository_has(folder, ".git"); folder = route_tidy(folder, "..", arena))
        if (!folder[1])
            return false;
    *out = repository_at(folder, arena);
    return true;
}

const char *repository_find_project(const struct view *view)
{
    const char *top = NULL;
    for (const char *folder = view->current_folder; folder[1]; folder = route_tidy(folder, "..", view->arena))
        if (repository_has(folder, ".git") && !view_is_too_wide(view, folder))
            top = folder;
    return top;
}

bool repository_find_above(const char *path, struct arena *arena, struct repository *out)
{
    return path[1] && repository_find(route_tidy(path, "..", arena), arena, out);
}

bool repository_list(const struct repository *repository, void (*visit)(void *context, struct git_index *entry),
                     void *context)
{
    CLEANUP(arena_free) struct arena arena = {0};
    const char *format = repository_read_setting(repository->common, "extensions", "objectformat", &arena);
    size_t hash_bytes = span_equal(span_view_string(format), SPAN("sha256")) ? GIT_SHA256_BYTES : GIT_SHA1_BYTES;
    CLEANUP(buffer_free) struct buffer bytes = {0}, name = {0}, shared_bytes = {0};
    if (!read_within(repository->own, "index", INDEX_MAX_BYTES, &bytes))
        return errno == ENOENT || errno == ENOTDIR;
    CLEANUP(git_index_free) struct git_index index = git_index_new(buffer_view(&bytes), hash_bytes);
    while (git_index_next(&index))
        visit(context, &index);

    buffer_append_string(&name, "sharedindex.");
    hex_encode(&name, git_index_find_shared(&index));
    if (!read_within(repository->own, buffer_view_string(&name), INDEX_MAX_BYTES, &shared_bytes))
        return errno == ENOENT;
    CLEANUP(git_index_free) struct git_index shared = git_index_new(buffer_view(&shared_bytes), hash_bytes);
    CLEANUP(git_index_free) struct git_index amendments = git_index_new(buffer_view(&bytes), hash_bytes);
    while (git_index_next_shared(&shared, &index, &amendments))
        visit(context, &shared);
    return true;
}

struct selection {
    const char *top, *path;
    struct span name; /* of `path`, from `top` */
    struct arena *arena;
    void (*visit)(void *context, const char *path, const struct git_index *entry);
    void *context;
};

static void visit_if_selected(void *context, struct git_index *entry)
{
    const struct selection *selection = context;
    if (!span_starts_with(buffer_view(&entry->path), selection->name))
        return;
    const char *path = route_tidy(selection->top, buffer_view_string(&entry->path), selection->arena);
    if (route_is_within(path, selection->path))
        selection->visit(selection->context, path, entry);
}

bool repository_list_within(const struct repository *repository, const char *path, struct arena *arena,
                            void (*visit)(void *context, const char *path, const struct git_index *entry),
                            void *context)
{
    struct span name = span_view_string(path + strlen(repository->top));
    span_drop_prefix(&name, SPAN("/"));
    return repository_list(repository, visit_if_selected,
                           &(struct selection){repository->top, path, name, arena, visit, context});
}

bool repository_is_blob(struct span hash, struct span content)
{
    CLEANUP(buffer_wipe) struct buffer blob = {0};
    buffer_printf(&blob, "blob %zu%c", content.len, '\0');
    buffer_append(&blob, content);
    unsigned char digest[GIT_SHA256_BYTES];
    if (hash.len == GIT_SHA1_BYTES) {
        SHA_CTX state;
        SHA1_Init(&state);
        SHA1_Update(&state, blob.data, buffer_size(&blob));
        SHA1_Final(digest, &state);
    } else {
        audit_digest(buffer_view(&blob), (char *)digest);
    }
    return memcmp(digest, hash.ptr, hash.len) == 0;
}

bool repository_file_matches(const char *path, struct span hash)
{
    CLEANUP(buffer_wipe) struct buffer content = {0}, with_plain_line_ends = {0};
    if (!repository_read(path, TRACKED_MAX_BYTES, &content))
        return false;
    if (repository_is_blob(hash, buffer_view(&content)))
        return true;
    /* git may have changed LF to CRLF on checkout. */
    for (struct span rest = buffer_view(&content); rest.len; rest = span_skip(rest, 1))
        if (!span_starts_with(rest, SPAN("\r\n")))
            buffer_append_byte(&with_plain_line_ends, rest.ptr[0]);
    return repository_is_blob(hash, buffer_view(&with_plain_line_ends));
}
