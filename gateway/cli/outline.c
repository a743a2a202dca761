#include "gateway/cli/outline.h"

#include "base/memory.h"
#include "base/text.h"
#include "gateway/audit/dump.h"

json_t *outline_span(struct span text)
{
    CLEANUP(buffer_free) struct buffer printable = {0};
    text_append_printable(&printable, text);
    return memory_require(json_string(buffer_view_string(&printable)));
}

json_t *outline_string(const char *text)
{
    return text ? outline_span(span_view_string(text)) : json_null();
}

json_t *outline_strings(const struct string_list *strings)
{
    json_t *list = json_array();
    for (size_t i = 0; i < strings->count; i++)
        json_array_append_new(list, outline_string(strings->items[i]));
    return list;
}

json_t *outline_rule(const struct rule *rule)
{
    json_t *object =
        json_pack("{s:o, s:o*}", "rule", outline_string(rule->text), "quiet", rule->is_quiet ? json_true() : NULL);
    if (rule->masks_path)
        json_object_set_new(object, "mask-path", json_true());
    if (rule->terms)
        json_object_set_new(object, rule->role == RULE_GUARD ? "guard" : "with", outline_string(rule->terms->text));
    return object;
}

json_t *outline_rate(const struct rate *rate)
{
    return rate->count ? json_sprintf("%ju/%s", (uintmax_t)rate->count, units_period_name(rate)) : NULL;
}

static json_t *outline_budget(const struct budget *budget, enum budget_period period)
{
    json_t *object = json_object();
    for (enum budget_kind kind = 0; kind < BUDGET_KINDS; kind++)
        if (budget->most[kind])
            json_object_set_new(object, budget_kind_name(kind), json_integer((json_int_t)budget->most[kind]));
    if (period)
        json_object_set_new(object, "per", json_string(budget_period_name(period)));
    return object;
}

void outline_add_limits(json_t *object, const struct policy_credential *credential)
{
    const struct shared_limits *shared = &credential->shared;
    json_auto_t *limits = json_pack(
        "{s:o?, s:o, s:o?, s:o, s:o}", "rate", outline_rate(&credential->rate), "budget",
        outline_budget(&credential->budget, PERIOD_NONE), "shared-rate", outline_rate(&shared->rate), "shared-budget",
        outline_budget(&shared->budget, shared->period), "shared-name", outline_string(credential->shared_name));
    json_object_update(object, limits);
}

static bool says_nothing(json_t *value)
{
    const char *key;
    json_t *member;
    json_object_foreach (value, key, member)
        if (!says_nothing(member))
            return false;
    return !json_is_string(value) && !json_is_integer(value) && !json_is_true(value) && !json_array_size(value);
}

/* An object on one line is its first value, and the rest in brackets. */
static void append_inline(struct buffer *out, json_t *value)
{
    if (json_is_integer(value))
        buffer_printf(out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else if (!json_is_object(value))
        buffer_append_string(out, json_is_string(value) ? json_string_value(value) : "yes");
    const char *key;
    json_t *member;
    size_t shown = 0;
    json_object_foreach (value, key, member) {
        if (says_nothing(member))
            continue;
        if (shown++)
            buffer_printf(out, "%s%s%s", shown == 2 ? "  (" : ", ", key, json_is_true(member) ? "" : ": ");
        if (!json_is_true(member))
            append_inline(out, member);
    }
    buffer_append_string(out, shown > 1 ? ")" : "");
}

static void append_members(struct buffer *out, json_t *object, int indent)
{
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value) {
        if (says_nothing(value))
            continue;
        buffer_printf(out, "%*s%s:", indent, "", key);
        for (size_t i = 0; i < json_array_size(value); i++) {
            buffer_printf(out, "\n%*s  - ", indent, "");
            append_inline(out, json_array_get(value, i));
        }
        if (!json_is_array(value) && !json_is_object(value)) {
            buffer_append_byte(out, ' ');
            append_inline(out, value);
        }
        buffer_append_byte(out, '\n');
        if (json_is_object(value))
            append_members(out, value, indent + 2);
    }
}

void outline_append(struct buffer *out, json_t *answer, bool as_json)
{
    if (as_json) {
        dump_append(out, memory_require(answer));
        buffer_append_byte(out, '\n');
    } else {
        append_members(out, memory_require(answer), 0);
    }
    json_decref(answer);
}
