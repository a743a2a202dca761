#include "gateway/inspect/inspect.h"

#include "gateway/http/coding.h"
#include "gateway/inspect/fields.h"
#include "gateway/inspect/graphql.h"
#include "gateway/inspect/mcp.h"

enum { GIT_MAX_BYTES = 1 << 20, SMALL_BYTES = 4096 };

static const struct reader {
    enum condition_kind kind;
    bool (*meets)(struct subject *subject, const struct terms *terms, struct error *error);
    bool (*is_exempt)(const struct subject *subject); /* by the head alone; may be NULL */
    size_t max_bytes;
    bool reads_start; /* it may not need the whole body */
} readers[] = {
    {CONDITION_GIT, git_meets, git_is_fetch, GIT_MAX_BYTES, .reads_start = true},
    {CONDITION_MCP, mcp_meets, .max_bytes = INSPECT_MAX_BYTES},
    {CONDITION_GRAPHQL, graphql_meets, .max_bytes = INSPECT_MAX_BYTES},
    {CONDITION_JSON, fields_meet, .max_bytes = INSPECT_MAX_BYTES},
};

struct trial {
    const struct reader *reader;
    struct subject *subject;
    bool wants_more;
};

static bool try_terms(void *context, const struct terms *terms, struct error *error)
{
    struct trial *trial = context;
    bool is_met = trial->reader->meets(trial->subject, terms, error);
    trial->wants_more |= trial->subject->wants_more;
    return is_met;
}

/* A guard's field gives way to a rule that speaks of that field and is met. */
static bool passes_guard(const struct rule_matches *matches, const struct rule *guard, struct subject *subject,
                         struct error *error)
{
    uint64_t excused = 0;
    for (size_t i = 0; i < matches->count; i++) {
        const struct rule *rule = matches->items[i].rule;
        uint64_t named = rule->role == RULE_GUARD ? 0 : fields_named_by(&guard->terms->json, &rule->terms->json);
        if (named && match_is_complete(&matches->items[i], matches) && fields_meet(subject, rule->terms, error))
            excused |= named;
    }
    return fields_meet_except(subject, &guard->terms->json, excused, error);
}

static const struct rule *find_unmet(const struct rule_matches *matches, struct trial *trial, struct error *error)
{
    const struct rule *unmet = matches_find_unmet(matches, trial->reader->kind, try_terms, trial, error);
    for (size_t i = 0; !unmet && i < matches->count; i++) {
        const struct rule *rule = matches->items[i].rule;
        if (rule->role == RULE_GUARD && rule->terms->conditions[trial->reader->kind] &&
            !passes_guard(matches, rule, trial->subject, error))
            unmet = rule;
    }
    return unmet;
}

/* Deflate has none, so a body could be deflate to us and other JSON to a server that ignores the coding. */
static bool has_magic(struct span body)
{
    return !body.len || body.ptr[0] == '\x1f' || span_starts_with(SPAN("\x28\xb5\x2f\xfd"), span_first(body, 4));
}

/* Stops once it has more than `max_bytes`. */
static bool decode(struct subject *subject, size_t max_bytes, struct buffer *decoded, struct error *error)
{
    CLEANUP(coding_decoder_free) struct coding_decoder *decoder = NULL;
    if (!coding_decoder_new(&subject->head->fields, &decoder, error))
        return false;
    if (!decoder)
        return true;
    if (!has_magic(subject->body))
        return error_set(error, NULL, "the body is neither gzip nor zstd");
    struct span input = subject->body, output;
    do {
        if (!coding_decoder_step(decoder, &input, &output, error))
            return false;
        buffer_append(decoded, output);
    } while ((input.len || output.len == CODING_STEP_BYTES) && buffer_size(decoded) <= max_bytes);
    subject->body = buffer_view(decoded);
    subject->is_decoded = true;
    subject->is_whole &= subject->body.len <= max_bytes;
    return !subject->is_whole || coding_decoder_end(decoder, error);
}

static enum inspect_status blame_first(struct inspection *inspection, const struct reader *reader)
{
    inspection->kind = reader->kind;
    for (size_t i = inspection->matches->count; i--;)
        if (inspection->matches->items[i].rule->terms->conditions[reader->kind])
            inspection->unmet = inspection->matches->items[i].rule;
    return INSPECT_UNMET;
}

static enum inspect_status await_more(struct inspection *inspection, const struct reader *reader, uint64_t known_bytes,
                                      struct error *error)
{
    if (known_bytes <= reader->max_bytes)
        return INSPECT_MORE;
    error_set(error, NULL, "the body cannot be judged by its first %zu MiB", reader->max_bytes >> 20);
    return blame_first(inspection, reader);
}

static enum inspect_status run_readers(struct inspection *inspection, struct subject *subject,
                                       const struct reader *const *due, size_t due_count, struct error *error)
{
    CLEANUP(buffer_free) struct buffer decoded = {0};
    const struct reader *hungriest = due[due_count - 1];
    size_t raw_bytes = subject->body.len;
    if (!decode(subject, hungriest->max_bytes, &decoded, error))
        return blame_first(inspection, hungriest);
    uint64_t known_bytes = raw_bytes > subject->body.len ? raw_bytes : subject->body.len;
    if (!hungriest->reads_start && known_bytes > hungriest->max_bytes)
        return await_more(inspection, hungriest, known_bytes, error);
    /* The verdict must not depend on how much has happened to arrive. */
    subject->is_whole &= subject->body.len <= hungriest->max_bytes;
    subject->body = span_first(subject->body, hungriest->max_bytes);

    for (size_t i = 0; i < due_count; i++) {
        struct trial trial = {.reader = due[i], .subject = subject};
        inspection->unmet = find_unmet(inspection->matches, &trial, error);
        inspection->kind = due[i]->kind;
        inspection->tools = subject->tools;
        if (inspection->unmet && trial.wants_more)
            return await_more(inspection, due[i], known_bytes, error);
        if (inspection->unmet && inspection->kind == CONDITION_GRAPHQL && inspection->ids.count &&
            !inspection->ids.is_answered)
            return INSPECT_IDS;
        if (inspection->unmet) {
            inspection->push = git_push_read(subject);
            return INSPECT_UNMET;
        }
    }
    return INSPECT_MET;
}

static enum inspect_status examine(struct inspection *inspection, struct span body, bool is_whole, struct error *error)
{
    const struct http_head *head = inspection->head;
    struct subject subject = {head, inspection->matches->methods, inspection->arena, body, .is_whole = is_whole};
    subject.ids = &inspection->ids;
    const struct reader *due[COUNT(readers)];
    size_t due_count = 0;
    for (const struct reader *reader = readers; reader < readers + COUNT(readers); reader++)
        if (matches_have(inspection->matches, reader->kind) && !(reader->is_exempt && reader->is_exempt(&subject)))
            due[due_count++] = reader;
    if (!due_count)
        return INSPECT_MET;

    /* The table is in order of appetite. */
    const struct reader *hungriest = due[due_count - 1];
    if (!is_whole && !hungriest->reads_start)
        return await_more(inspection, hungriest, head->body == HTTP_BODY_SIZED ? head->body_bytes : body.len, error);
    /* Each look starts over, so they must grow rarer. */
    if (!is_whole && body.len > SMALL_BYTES && body.len < 2 * inspection->examined_bytes &&
        body.len <= hungriest->max_bytes)
        return INSPECT_MORE;
    inspection->examined_bytes = body.len;
    return run_readers(inspection, &subject, due, due_count, error);
}

enum inspect_status inspect(struct inspection *inspection, struct span body, bool is_whole, struct error *error)
{
    enum inspect_status status = examine(inspection, body, is_whole, error);
    if (status == INSPECT_UNMET)
        matches_blame(inspection->unmet, inspection->kind, error);
    return status;
}
