#include "rules/query.h"

#include "base/encoding.h"

static void add_parameter(struct parameters *query, struct span pair, bool is_disputed, struct arena *arena)
{
    struct span name, value;
    span_split(pair, '=', &name, &value);
    if (name.len)
        *ARENA_PUSH(arena, query->items, query->count) =
            (struct parameter){form_decode(name, arena), form_decode(value, arena), is_disputed};
}

struct parameters query_read(struct span target, struct arena *arena)
{
    struct parameters query = {0};
    struct span path, rest, pair;
    span_split(target, '?', &path, &rest);
    while (span_next(&rest, '&', &pair)) {
        add_parameter(&query, pair, false, arena);
        for (struct span parts = span_has_byte(pair, ';') ? pair : SPAN(""), part; span_next(&parts, ';', &part);)
            add_parameter(&query, part, true, arena);
    }
    return query;
}

bool query_parameter_is(const struct parameter *parameter, struct span name)
{
    return pattern_names_alike(parameter->name, name) ||
           pattern_names_alike(span_first(parameter->name, strcspn(parameter->name.ptr, "[.")), name);
}

struct tally {
    size_t listed, unlisted;
    bool is_certain; /* every server sees the parameter */
};

static struct tally count_values(const struct parameters *query, const struct field_condition *condition)
{
    struct tally tally = {0};
    for (const struct parameter *each = query->items; each && each < query->items + query->count; each++) {
        if (!query_parameter_is(each, condition->name))
            continue;
        ++*(patterns_match(&condition->values, each->value) ? &tally.listed : &tally.unlisted);
        tally.is_certain |= !each->is_disputed && span_equal(each->name, condition->name);
    }
    return tally;
}

bool query_meets(const struct parameters *query, const struct field_conditions *conditions, struct error *error)
{
    for (size_t i = 0; i < conditions->count; i++) {
        const struct field_condition *condition = &conditions->items[i];
        struct tally tally = count_values(query, condition);
        if (tally.unlisted || !(tally.is_certain || condition->may_be_absent))
            return error_set(error, NULL, "the parameter %.*s %s", SPAN_ARG(condition->name),
                             tally.unlisted ? "has a value that is not allowed" : "is missing");
    }
    return true;
}

bool query_could_meet(const struct parameters *query, const struct field_conditions *conditions)
{
    for (size_t i = 0; i < conditions->count; i++) {
        struct tally tally = count_values(query, &conditions->items[i]);
        if (!tally.listed && (tally.is_certain || !conditions->items[i].may_be_absent))
            return false;
    }
    return true;
}
