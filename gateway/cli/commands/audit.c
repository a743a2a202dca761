/* `lychgate audit`: reads the record. */

#include "gateway/cli/commands/audit.h"

#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "gateway/keeper/paths/caller.h"

/* The state folder's logs are named "ID.jsonl" or "NAME.ID.jsonl", and an id has no dot. */
static bool is_log_of(struct span file, const char *task)
{
    if (!span_ends_with(file, SPAN(".jsonl")))
        return false;
    struct span stem = span_first(file, file.len - strlen(".jsonl"));
    if (!task || span_equal(stem, span_view_string(task)))
        return true;
    return span_drop_prefix(&stem, span_view_string(task)) && span_drop_prefix(&stem, SPAN(".")) &&
           !span_has_byte(stem, '.');
}

static bool is_later(struct timespec a, struct timespec b)
{
    return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

static const char *find_latest(const char *folder, const char *task, struct arena *arena)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return NULL;
    const char *latest = NULL;
    struct stat status, best = {0};
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (is_log_of(span_view_string(entry->d_name), task) &&
            fstatat(dirfd(listing), entry->d_name, &status, 0) == 0 && is_later(status.st_mtim, best.st_mtim)) {
            best = status;
            latest = arena_printf(arena, "%s/%s", folder, entry->d_name).ptr;
        }
    }
    closedir(listing);
    return latest;
}

static bool find_log(const char *word, struct arena *arena, const char **path, struct error *error)
{
    const char *folder = caller_find(arena).state_folder;
    /* A task comes first, so that a file that it left in the current folder cannot pass for its log. */
    bool may_be_task = !word || text_is_name(span_view_string(word));
    *path = may_be_task ? find_latest(folder, word, arena) : word;
    if (!*path && word && access(word, F_OK) == 0)
        *path = word;
    if (*path)
        return true;
    const char *fix = "for a task that ran with --audit FILE, name that file";
    return word ? error_set(error, fix, "%s is neither a file nor a task with a log in %s", word, folder)
                : error_set(error, fix, "no task has left a log in %s", folder);
}

bool audit_open(const char *word, struct arena *arena, struct audit_reader *out, struct error *error)
{
    const char *path;
    return find_log(word, arena, &path, error) && audit_reader_open(path, out, error);
}

bool audit_open_operand(struct options *options, struct audit_reader *out, struct error *error)
{
    return audit_open(options->operands.count ? options->operands.items[0] : NULL, &options->arena, out, error);
}

const struct command audit_command = {
    .name = "audit",
    .usage = "COMMAND [FLAGS] [LOG|TASK]",
    .summary = "Read the record of a task; by default, of the latest.",
    .subcommands =
        (const struct command *const[]){
            &audit_show_command,
            &audit_tail_command,
            &audit_verify_command,
            &audit_report_command,
            &audit_resend_command,
            NULL,
        },
};
