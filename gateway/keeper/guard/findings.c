#include "gateway/keeper/guard/findings.h"

#include <inttypes.h>

#include "base/emit.h"
#include "base/text.h"

enum { MAX_LISTED = 1000, MAX_LISTED_PER_PATH = 3 };

struct found_folder {
    const char *path;
    bool is_closed;
};

static const char *copy(struct findings *findings, const char *text)
{
    return arena_copy(&findings->arena, span_view_string(text)).ptr;
}

const struct proxy_file *findings_add_file(struct findings *findings, const char *path, const char *moved_to)
{
    size_t repeats = 0;
    for (size_t i = 0; i < findings->file_count; i++)
        repeats += strcmp(findings->files[i].path, path) == 0;
    if (repeats == MAX_LISTED_PER_PATH || findings->file_count == MAX_LISTED) {
        findings->unlisted++;
        return NULL;
    }
    struct proxy_file *file = ARENA_PUSH(&findings->arena, findings->files, findings->file_count);
    *file = (struct proxy_file){copy(findings, path), copy(findings, moved_to)};
    return file;
}

void findings_add_folder(struct findings *findings, const char *path, bool is_closed)
{
    if (findings->folder_count == MAX_LISTED)
        findings->unlisted++;
    else
        *ARENA_PUSH(&findings->arena, findings->folders, findings->folder_count) =
            (struct found_folder){copy(findings, path), is_closed};
}

void findings_count_record(struct findings *findings)
{
    if (findings->recorded_count < findings->file_count)
        findings->recorded_count++;
}

static void append_line(struct buffer *out, const char *before, const char *path, const char *after, const char *name)
{
    buffer_printf(out, "lychgate: %s", before);
    text_append_printable(out, span_view_string(path));
    buffer_append_string(out, after);
    text_append_printable(out, span_view_string(name));
    buffer_append_byte(out, '\n');
}

void findings_append_summary(const struct findings *findings, struct buffer *out)
{
    for (size_t i = 0; i < findings->file_count; i++) {
        const struct proxy_file *file = &findings->files[i];
        if (file->moved_to[0])
            append_line(out, "", file->path, " is a protected name (sandbox.protect); what appeared there is now ",
                        basename(file->moved_to));
        else
            append_line(out, "", file->path, " was replaced on the host, and from then on open to the task", NULL);
    }
    for (size_t i = 0; i < findings->folder_count; i++) {
        const struct found_folder *folder = &findings->folders[i];
        if (folder->is_closed)
            append_line(out, "cannot look for new repositories in ", folder->path, "", NULL);
        else
            append_line(out, "new repository ", folder->path,
                        ": read its config and hooks before you run git in or above it", NULL);
    }
    if (findings->unlisted)
        buffer_printf(out, "lychgate: and %" PRIu64 " more like these\n", findings->unlisted);
}

static void emit_folders(const struct findings *findings, struct buffer *out, const char *key, bool are_closed)
{
    size_t count = 0;
    for (size_t i = 0; i < findings->folder_count; i++) {
        if (findings->folders[i].is_closed != are_closed)
            continue;
        if (count++ == 0)
            emit_list(out, key);
        emit_string(out, NULL, findings->folders[i].path);
    }
    if (count)
        emit_list_end(out);
}

void findings_emit(const struct findings *findings, struct buffer *out)
{
    if (findings->file_count) {
        emit_list(out, "files");
        for (size_t i = 0; i < findings->file_count; i++) {
            emit_object(out, NULL);
            proxy_file_emit(out, &findings->files[i]);
            emit_object_end(out);
        }
        emit_list_end(out);
    }
    emit_folders(findings, out, "repositories", false);
    emit_folders(findings, out, "unsearched", true);
}

void findings_pack(const struct findings *findings, struct parcel *parcel)
{
    parcel_add_number(parcel, findings->file_count);
    for (size_t i = 0; i < findings->file_count; i++)
        proxy_file_pack(parcel, &findings->files[i]);
    parcel_add_number(parcel, findings->folder_count);
    for (size_t i = 0; i < findings->folder_count; i++) {
        parcel_add_string(parcel, findings->folders[i].path);
        parcel_add_number(parcel, findings->folders[i].is_closed);
    }
    parcel_add_number(parcel, findings->unlisted);
}

void findings_unpack(struct parcel *parcel, struct findings *out)
{
    size_t known = out->file_count, count = parcel_number_up_to(parcel, MAX_LISTED);
    for (size_t i = 0; i < count; i++) {
        struct proxy_file file = proxy_file_unpack(parcel);
        if (i >= known)
            findings_add_file(out, file.path, file.moved_to);
    }
    for (size_t left = parcel_number_up_to(parcel, MAX_LISTED); left; left--) {
        const char *path = parcel_string(parcel);
        findings_add_folder(out, path, parcel_number(parcel));
    }
    out->unlisted += parcel_number_up_to(parcel, UINT32_MAX);
}

void findings_free(struct findings *findings)
{
    arena_free(&findings->arena);
}
