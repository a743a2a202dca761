#include "gateway/cli/learn/needs.h"

#include "base/text.h"
#include "gateway/audit/wording.h"
#include "gateway/cli/learn/fold.h"

enum { MAX_NEEDS = 100000, MAX_LISTED = 100, SUBJECT_MAX_BYTES = 200, TARGET_MAX_BYTES = 2048 };

static void add_once(struct needs *needs, struct string_list *list, struct span text)
{
    if (!span_is_among(text, list->items, list->count))
        string_list_add(list, arena_copy(&needs->arena, text).ptr, &needs->arena);
}

void needs_leave_out(struct needs *needs, struct span subject, struct span reason)
{
    CLEANUP(buffer_free) struct buffer line = {0};
    text_append_printable(&line, span_first(subject, SUBJECT_MAX_BYTES));
    buffer_append_string(&line, " (");
    text_append_printable(&line, span_first(reason, SUBJECT_MAX_BYTES));
    buffer_append_byte(&line, ')');
    if (needs->left_out.count < MAX_LISTED)
        add_once(needs, &needs->left_out, buffer_view(&line));
    needs->left_out_count++;
}

static struct need *add_need(struct needs *needs, struct record *record, const struct tried *tried, struct span key)
{
    struct arena *arena = &needs->arena;
    struct need *need = arena_alloc(arena, 1, sizeof *need);
    need->request = tried->question.request;
    need->request.host = memcpy(arena_alloc(arena, 1, sizeof(struct host)), need->request.host, sizeof(struct host));
    need->request.method = arena_copy(arena, need->request.method);
    need->request.target = arena_copy(arena, span_first(need->request.target, TARGET_MAX_BYTES));
    CLEANUP(buffer_free) struct buffer subject = {0};
    wording_append_subject(&subject, record);
    need->subject = arena_copy(arena, span_first(buffer_view(&subject), SUBJECT_MAX_BYTES));
    key = arena_copy(arena, key);
    struct span verb, rest;
    span_split(key, ' ', &verb, &rest);
    span_split(rest, ' ', &need->origin, &need->path);
    map_put(&needs->by_key, key, need);
    return *ARENA_PUSH(arena, needs->list.items, needs->list.count) = need;
}

/* Appends "METHODS ORIGIN PATH". */
static bool append_key(struct buffer *key, const struct rule_request *request)
{
    buffer_printf(key, "%x ", fold_methods(request));
    if (!decide_suggest(&(struct rule_request){request->scheme, request->host, .port = request->port}, key))
        return false;
    buffer_append_byte(key, ' ');
    fold_ids(key, request->target);
    return true;
}

static void read_record(struct needs *needs, struct record *record)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    struct tried tried;
    if (tried_read(record, &tried) && tried.fate <= FATE_NOT_ALLOWED && append_key(&text, &tried.question.request)) {
        struct need *need = map_get(&needs->by_key, buffer_view(&text));
        need = need ? need : add_need(needs, record, &tried, buffer_view(&text));
        need->fate = tried.fate > need->fate ? tried.fate : need->fate;
        if (!need->credential && record_text(record, "credential").len) {
            need->credential = arena_copy(&needs->arena, record_text(record, "credential")).ptr;
            need->rule = arena_copy(&needs->arena, record_text(record, "rule"));
        }
    } else if (record_is(record, "reason", reason_name(REASON_DENY_RULE))) {
        add_once(needs, &needs->deny_rules, record_text(record, "rule"));
    } else if (record_is(record, "action", "hold")) {
        add_once(needs, &needs->ask_rules, record_text(record, "rule"));
    } else if (record_is(record, "verdict", "deny") && !record_is(record, "event", "dns")) {
        buffer_clear(&text);
        wording_append_subject(&text, record);
        needs_leave_out(needs, buffer_view(&text), record_text(record, "reason"));
    } else if (record_is(record, "masked", "true")) {
        wording_append_subject(&text, record);
        needs_leave_out(needs, buffer_view(&text), SPAN("its path is masked: copy the rule that has mask-path"));
    } else if (record_is(record, "event", "close") && record_value(record, "suggest").len) {
        needs_leave_out(needs, record_text(record, "suggest"), SPAN("a client refused the task's certificate"));
    }
}

bool needs_read(struct needs *needs, struct audit_reader *reader, struct error *error)
{
    while (needs->list.count <= MAX_NEEDS && audit_reader_next_record(reader))
        read_record(needs, &reader->record);
    if (needs->list.count > MAX_NEEDS)
        return error_set(error, "pick from it with `lychgate audit show --json --host HOST`",
                         "%s: more than %d different requests", reader->path, MAX_NEEDS);
    return audit_reader_check_records(reader, error);
}

void needs_free(struct needs *needs)
{
    map_free(&needs->by_key);
    arena_free(&needs->arena);
}
