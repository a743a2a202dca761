#include "gateway/inspect/fields.h"

#include "base/json.h"

/* One pass over the body serves all fields. Sets of them are masks, by index. */
struct walk {
    const struct field_condition *fields;
    struct span rest;
    struct buffer scratch;
    uint64_t found; /* spelled exactly, and in no list */
    struct error *error;
};

/* Runs with `i` as each index of the set. */
#define FOR_EACH(set) for (uint64_t left = (set), i = 0; left && (i = __builtin_ctzll(left), true); left &= left - 1)

static uint64_t bit(size_t index)
{
    return UINT64_C(1) << index;
}

static bool refuse(struct error *error, const struct field_condition *field, const char *fault)
{
    return error_set(error, NULL, "the field %.*s %s", SPAN_ARG(field->name), fault);
}

/* `value` is at the start of the text. */
static bool check_value(struct walk *walk, const struct field_condition *field, struct span value)
{
    struct span text = value.ptr[0] == '{' ? SPAN("{}") : json_text(json_take(&value), &walk->scratch);
    if (!field->values.count)
        return refuse(walk->error, field, "must be absent");
    return patterns_match(&field->values, text) || refuse(walk->error, field, "has a value that is not allowed");
}

static bool visit(struct walk *walk, uint64_t active, uint64_t exact, size_t depth);

/* A list and a lone value count alike on the way to a field, since some servers take either for the other. */
static bool visit_items(struct walk *walk, uint64_t active, size_t depth)
{
    FOR_EACH (active) {
        const struct field_condition *field = &walk->fields[i];
        if (field->step_count == depth && !field->steps[depth - 1].is_list)
            return refuse(walk->error, field, field->values.count ? "is a list" : "must be absent");
    }
    while (json_has_next(&walk->rest))
        if (!visit(walk, active, 0, depth))
            return false;
    return true;
}

static bool visit_members(struct walk *walk, uint64_t active, uint64_t exact, size_t depth)
{
    while (json_has_next(&walk->rest)) {
        struct span key = json_text(json_take(&walk->rest), &walk->scratch);
        uint64_t alike = 0, equal = 0;
        FOR_EACH (active) {
            alike |= pattern_names_alike(key, walk->fields[i].steps[depth].name) ? bit(i) : 0;
            equal |= span_equal(key, walk->fields[i].steps[depth].name) ? bit(i) : 0;
        }
        if (!visit(walk, alike, exact & equal, depth + 1))
            return false;
    }
    return true;
}

/* `active` are the fields whose first `depth` steps lead to the next value. */
static bool visit(struct walk *walk, uint64_t active, uint64_t exact, size_t depth)
{
    if (active && json_enter(&walk->rest, '['))
        return visit_items(walk, active, depth);
    FOR_EACH (active) {
        const struct field_condition *field = &walk->fields[i];
        if (field->step_count > depth)
            continue;
        if (!check_value(walk, field, walk->rest))
            return false;
        walk->found |= exact & bit(i);
        active &= ~bit(i);
    }
    if (active && json_enter(&walk->rest, '{'))
        return visit_members(walk, active, exact, depth);
    json_take(&walk->rest);
    return true;
}

/* Rails and others merge the query into the body's fields, and the query wins. */
static bool check_query(const struct subject *subject, const struct field_conditions *fields, uint64_t wanted,
                        struct error *error)
{
    struct parameters query = query_read(subject->head->target, subject->arena);
    for (size_t parameter = 0; parameter < query.count; parameter++)
        FOR_EACH (wanted)
            if (query_parameter_is(&query.items[parameter], fields->items[i].steps[0].name))
                return refuse(error, &fields->items[i], "is named in the query");
    return true;
}

bool fields_meet_except(struct subject *subject, const struct field_conditions *fields, uint64_t excused,
                        struct error *error)
{
    uint64_t wanted = (fields->count ? UINT64_MAX >> (CONDITION_MAX_FIELDS - fields->count) : 0) & ~excused;
    struct walk walk = {.fields = fields->items, .rest = subject->body, .error = error};
    bool is_met = check_query(subject, fields, wanted, error) &&
                  (!subject->body.len || (subject_check_json(subject, error) && visit(&walk, wanted, wanted, 0)));
    buffer_free(&walk.scratch);
    FOR_EACH (is_met ? wanted & ~walk.found : 0)
        if (!fields->items[i].may_be_absent)
            return refuse(error, &fields->items[i], "is missing");
    return is_met;
}

bool fields_meet(struct subject *subject, const struct terms *terms, struct error *error)
{
    return fields_meet_except(subject, &terms->json, 0, error);
}

static bool lies_within(const struct field_condition *inner, const struct field_condition *outer)
{
    for (size_t i = 0; i < outer->step_count; i++)
        if (i == inner->step_count || !pattern_names_alike(inner->steps[i].name, outer->steps[i].name))
            return false;
    return true;
}

uint64_t fields_named_by(const struct field_conditions *fields, const struct field_conditions *other)
{
    uint64_t named = 0;
    for (size_t i = 0; i < fields->count; i++)
        for (size_t j = 0; j < other->count; j++)
            named |= lies_within(&other->items[j], &fields->items[i]) ? bit(i) : 0;
    return named;
}
