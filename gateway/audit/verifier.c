#include "gateway/audit/verifier.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/encoding.h"
#include "gateway/audit/digest.h"

static const struct hash_text no_hash = {"0000000000000000000000000000000000000000000000000000000000000000"};

static bool is_hash(struct span text, const struct hash_text *hash)
{
    return span_equal(text, (struct span){hash->digits, HASH_DIGITS});
}

static struct hash_text hash_line(struct verifier *verifier, struct span line)
{
    char bytes[CHAIN_HASH_BYTES];
    audit_digest(line, bytes);
    buffer_clear(&verifier->scratch);
    hex_encode(&verifier->scratch, (struct span){bytes, sizeof bytes});
    struct hash_text hash = {0};
    memcpy(hash.digits, buffer_view(&verifier->scratch).ptr, HASH_DIGITS);
    return hash;
}

static struct fault *add_fault(struct verifier *verifier, uint64_t line, const char *kind, const char *text)
{
    struct fault *fault = arena_alloc(&verifier->arena, 1, sizeof *fault);
    *fault = (struct fault){line, kind, text};
    if (verifier->fault_count < VERIFIER_MAX_FAULTS)
        *ARENA_PUSH(&verifier->arena, verifier->faults, verifier->fault_count) = fault;
    return fault;
}

static struct verified_task *add_task(struct verifier *verifier, struct span name)
{
    struct verified_task *task = arena_alloc(&verifier->arena, 1, sizeof *task);
    *task = (struct verified_task){.name = arena_copy(&verifier->arena, name),
                                   .index = verifier->task_count,
                                   .last_hash = no_hash,
                                   .next_open = map_get(&verifier->open_by_name, name)};
    map_put(&verifier->open_by_name, task->name, task);
    return *ARENA_PUSH(&verifier->arena, verifier->tasks, verifier->task_count) = task;
}

/* The run that the record continues, or failing that the likeliest. A start that came too late finds its run. */
static struct verified_task *find_task(struct verifier *verifier, struct record *record)
{
    struct span name = record_text(record, "task"), prev = record_text(record, "prev");
    struct verified_task *likeliest = NULL, *first = map_get(&verifier->open_by_name, name);
    while (first && first->has_ended && first->next_open && first->next_open->has_ended)
        first->next_open = first->next_open->next_open;
    for (struct verified_task *task = first; task; task = task->next_open) {
        if (is_hash(prev, &task->last_hash) || (task->fault && is_hash(prev, &task->clue)))
            return task;
        if (!task->has_ended && (!likeliest || task->next_seq == record_number(record, "seq")))
            likeliest = task;
    }
    bool is_start = record_number(record, "seq") == 0 && record_is(record, "event", "task.start");
    likeliest = likeliest ? likeliest : first;
    return likeliest && !is_start ? likeliest : add_task(verifier, name);
}

/* Either the earlier line changed, or this one's `prev` did. In that case the next line vouches for this one as it
 * would be with the right `prev`. */
static void note_wrong_hash(struct verifier *verifier, struct verified_task *task, struct audit_reader *reader)
{
    struct span line = reader->record.json, prev = record_value(&reader->record, "prev");
    CLEANUP(buffer_free) struct buffer repaired = {0};
    buffer_append(&repaired, span_first(line, prev.ptr - line.ptr));
    buffer_printf(&repaired, "\"%s\"", task->last_hash.digits);
    buffer_append(&repaired, span_skip(line, prev.ptr + prev.len - line.ptr));
    task->clue = hash_line(verifier, buffer_view(&repaired));
    task->revised = (struct fault){reader->line_number, "altered", "was altered: its `prev` is not what was written"};
    struct span text = arena_printf(
        &verifier->arena, "was altered: its hash is not the one that line %" PRIu64 " holds", reader->line_number);
    task->fault = task->last_line ? add_fault(verifier, task->last_line, "altered", text.ptr)
                                  : add_fault(verifier, reader->line_number, "altered", task->revised.text);
}

static void note_gap(struct verifier *verifier, struct verified_task *task, uint64_t line, uint64_t seq)
{
    uint64_t count = seq - task->next_seq;
    struct span text = arena_printf(&verifier->arena, "follows a gap: %" PRIu64 " record%s missing, from seq %" PRIu64,
                                    count, count == 1 ? " is" : "s are", task->next_seq);
    task->fault = add_fault(verifier, line, "missing", text.ptr);
    task->clue = task->last_hash;
    task->revised = (struct fault){line, "reordered", "is out of order: a record that belongs before it comes later"};
}

static void check_link(struct verifier *verifier, struct verified_task *task, struct audit_reader *reader)
{
    uint64_t seq = record_number(&reader->record, "seq"), line = reader->line_number;
    struct span prev = record_text(&reader->record, "prev");
    bool is_linked = is_hash(prev, &task->last_hash);
    if (task->fault) {
        if (is_hash(prev, &task->clue))
            *task->fault = task->revised;
    } else if (is_linked && seq != task->next_seq) {
        task->fault = add_fault(verifier, line, "altered", "was altered: its `seq` is not what was written");
    } else if (seq > task->next_seq) {
        note_gap(verifier, task, line, seq);
    } else if (seq < task->next_seq || task->has_ended) {
        task->fault = add_fault(verifier, line, "reordered", "is out of order: its task was already past that record");
    } else if (!is_linked) {
        note_wrong_hash(verifier, task, reader);
    }
}

/* A log that stops within a line, as on a full disk, is one fault: the missing end of a task that was writing. */
static bool is_missing_end(const struct verifier *verifier, const struct audit_reader *reader)
{
    for (size_t i = 0; reader->lacks_newline && !reader->has_record && i < verifier->task_count; i++)
        if (!verifier->tasks[i]->has_ended)
            return true;
    return false;
}

const struct verified_task *verifier_add(struct verifier *verifier, struct audit_reader *reader)
{
    if (reader->is_damaged && !is_missing_end(verifier, reader) && verifier->fault_count < VERIFIER_MAX_FAULTS)
        add_fault(verifier, reader->line_number, "damaged", "is not a record: it was altered, or torn while written");
    if (!reader->has_record)
        return NULL;
    struct record *record = &reader->record;
    struct verified_task *task = find_task(verifier, record);
    check_link(verifier, task, reader);
    task->last_hash = hash_line(verifier, record->json);
    task->last_line = reader->line_number;
    task->next_seq = record_number(record, "seq") + 1;
    task->has_ended |= record_is(record, "event", "task.end");
    task->record_count++;
    verifier->record_count++;
    if (verifier->wanted_hash && strcasecmp(verifier->wanted_hash, task->last_hash.digits) == 0)
        verifier->wanted_hash = NULL;
    return task;
}

static int compare_lines(const void *a, const void *b)
{
    uint64_t first = (*(struct fault *const *)a)->line, second = (*(struct fault *const *)b)->line;
    return (first > second) - (first < second);
}

void verifier_finish(struct verifier *verifier, const struct audit_reader *reader)
{
    for (size_t i = 0; i < verifier->task_count; i++) {
        struct verified_task *task = verifier->tasks[i];
        if (!task->has_ended && !task->fault)
            task->fault = add_fault(verifier, task->last_line, "no-end",
                                    "is its task's last, and the end is missing: the log was cut short, or the task "
                                    "was killed or still runs");
    }
    if (!reader->line_number)
        add_fault(verifier, 1, "missing", "is missing: the log is empty");
    if (verifier->wanted_hash && !verifier->fault_count)
        add_fault(verifier, reader->line_number, "rewritten",
                  "is the last, and no line has the expected hash: the log was rewritten, or is another one");
    if (verifier->fault_count)
        qsort(verifier->faults, verifier->fault_count, sizeof(struct fault *), compare_lines);
}

void verifier_free(struct verifier *verifier)
{
    map_free(&verifier->open_by_name);
    buffer_free(&verifier->scratch);
    arena_free(&verifier->arena);
}
