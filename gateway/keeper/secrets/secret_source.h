/* Fetches a secret from a variable, a file or a command. No error shows any of what was read. */
#pragma once

#include "base/parcel.h"
#include "gateway/keeper/secrets/secret_command.h"

/* That no mount shows a file of the credential's, even one that goes unread since another source has a secret.
 * It passes over another user's file that the task could neither read nor replace. */
MUST_USE bool secret_source_check_files(const struct policy_credential *credential, const struct view *view,
                                        struct error *error);

/* What commands have answered, so that credentials which share one run it once. Start from all zeros. */
struct secret_answers {
    struct secret_answer *items;
    size_t count;
    bool is_sealed; /* a command that has not answered is not run, and fails */
    struct arena arena;
};

/* Appends all that the source gives. A command that has answered is not run again. A file is also covered in `view`,
 * since it may lie in one of the system's folders that every sandbox shows. */
MUST_USE enum secret_finding secret_source_read(const struct secret_source *source, struct secret_answers *answers,
                                                struct view *view, struct buffer *out, struct error *error);

/* The first secret that a list of sources has, for one that is read only once. */
MUST_USE enum secret_finding secret_source_fetch(const struct secret_source *source, struct secret_answers *answers,
                                                 struct view *view, struct secret **out, struct error *error);

/* The commands that have been asked, in turn, and then NULL. */
const struct string_list *secret_answers_command_at(const struct secret_answers *answers, size_t index);

/* So that a worker can wait for the commands. What is unpacked is sealed. */
void secret_answers_pack(struct parcel *parcel, const struct secret_answers *answers);
void secret_answers_unpack(struct parcel *parcel, struct secret_answers *out);

void secret_answers_free(struct secret_answers *answers);
