#include "gateway/keeper/limits/report.h"

#include "base/emit.h"

void limits_report_emit(const struct limit_set *set, struct buffer *out)
{
    emit_object(out, "limits");
    for (size_t kind = 0; kind < LIMIT_COUNT; kind++) {
        if (!set->of[kind].enforcer) {
            emit_string(out, limit_traits[kind].name, NULL);
            continue;
        }
        emit_object(out, limit_traits[kind].name);
        limit_emit(out, kind, &set->of[kind]);
        emit_object_end(out);
    }
    emit_object_end(out);
}

static void append_hit(enum limit_kind kind, const struct limit *limit, bool has_gateway, struct buffer *out)
{
    const struct limit_traits *traits = &limit_traits[kind];
    buffer_printf(out, "lychgate: the task %s its %s limit of ", traits->exit_status ? "was stopped at" : "hit",
                  traits->name);
    limit_append_amount(out, kind, limit->max);
    if (has_gateway && kind == LIMIT_AUDIT)
        buffer_append_string(out, "; the gateway's operator can raise the policy's audit.max-size\n");
    else
        buffer_printf(out, "; raise it with %s\n", traits->flag);
}

static void append_rounding(enum limit_kind kind, const struct limit *limit, struct buffer *out)
{
    buffer_printf(out, "lychgate: %s was rounded up to ", limit_traits[kind].flag);
    limit_append_amount(out, kind, limit->max);
    buffer_append_string(out, ", since a fraction takes a cgroup, and none is to be had here\n");
}

void limits_report_append_summary(const struct limit_set *set, const struct limit_hits *hits, bool has_gateway,
                                  struct buffer *out)
{
    for (size_t kind = 0; kind < LIMIT_COUNT; kind++) {
        if (set->of[kind].is_rounded_up)
            append_rounding(kind, &set->of[kind], out);
        if (hits->kinds >> kind & 1)
            append_hit(kind, &set->of[kind], has_gateway, out);
    }
}
