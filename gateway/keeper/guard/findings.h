/* What a task did to its mounts that the user must hear of, for the log, the summary and the result. */
#pragma once

#include "base/proxy_link.h"

/* All zeros is none. Each list is bounded; what does not fit is counted. */
struct findings {
    struct proxy_file *files;
    size_t file_count;
    size_t recorded_count; /* the first so many files are in the log */
    struct found_folder *folders;
    size_t folder_count;
    uint64_t unlisted;
    struct arena arena;
};

/* The path was moved to `moved_to`; with NULL there, it was replaced on the host. Gives NULL if it is only counted. */
const struct proxy_file *findings_add_file(struct findings *findings, const char *path, const char *moved_to);

/* A new repository, or a folder that cannot be searched for one. */
void findings_add_folder(struct findings *findings, const char *path, bool is_closed);

/* Takes note of a `file` record of the task. */
void findings_count_record(struct findings *findings);

/* Appends lines for a person. */
void findings_append_summary(const struct findings *findings, struct buffer *out);

/* Emits the members "files", "repositories" and "unsearched", where they are not empty. */
void findings_emit(const struct findings *findings, struct buffer *out);

/* For a gateway that keeps the log. It has heard of the first files already, so unpacking adds only the later ones. */
void findings_pack(const struct findings *findings, struct parcel *parcel);
void findings_unpack(struct parcel *parcel, struct findings *out);

void findings_free(struct findings *findings);
