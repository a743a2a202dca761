#include "gateway/keeper/remote/gateway_link.h"

static const char *unpack_text(struct parcel *parcel, struct arena *arena)
{
    return arena_copy(arena, span_view_string(parcel_string(parcel))).ptr;
}

static struct string_list unpack_list(struct parcel *parcel, struct arena *arena)
{
    struct string_list list = {0};
    for (size_t left = parcel_count(parcel); left; left--)
        string_list_add(&list, unpack_text(parcel, arena), arena);
    return list;
}

void gateway_request_pack(const struct gateway_request *request, struct parcel *parcel)
{
    parcel->type = GATEWAY_OPEN;
    parcel_add_string(parcel, request->door);
    parcel_add_string(parcel, request->name);
    parcel_add_strings(parcel, &request->labels);
    parcel_add_strings(parcel, &request->argv);
    parcel_add_strings(parcel, &request->denials);
    parcel_add_strings(parcel, &request->environment);
    parcel_add_bytes(parcel, request->seed);
}

bool gateway_request_unpack(struct parcel *parcel, struct arena *arena, struct gateway_request *out)
{
    out->door = unpack_text(parcel, arena);
    const char *name = unpack_text(parcel, arena);
    out->name = name[0] ? name : NULL;
    out->labels = unpack_list(parcel, arena);
    out->argv = unpack_list(parcel, arena);
    out->denials = unpack_list(parcel, arena);
    out->environment = unpack_list(parcel, arena);
    out->seed = arena_copy(arena, parcel_bytes(parcel));
    return parcel->type == GATEWAY_OPEN && parcel_read_whole(parcel);
}

void gateway_terms_pack(const struct gateway_terms *terms, struct parcel *parcel)
{
    parcel->type = GATEWAY_OPEN;
    parcel_add_string(parcel, terms->task);
    parcel_add_string(parcel, terms->audit);
    parcel_add_number(parcel, terms->credential_count);
    for (size_t i = 0; i < terms->credential_count; i++)
        parcel_add_bytes(parcel, terms->handout.placeholders[i]);
    parcel_add_strings(parcel, &terms->handout.variables);
    parcel_add_bytes(parcel, terms->handout.extra_roots);
    parcel_add_strings(parcel, &terms->files.hidden);
    parcel_add_strings(parcel, &terms->files.held);
    parcel_add_strings(parcel, &terms->files.words);
    parcel_add_fd(parcel, terms->link);
    parcel_add_fd(parcel, terms->log);
}

bool gateway_terms_unpack(struct parcel *parcel, struct arena *arena, struct gateway_terms *out)
{
    out->task = unpack_text(parcel, arena);
    out->audit = unpack_text(parcel, arena);
    out->credential_count = parcel_count(parcel);
    out->handout.placeholders = arena_alloc(arena, out->credential_count, sizeof *out->handout.placeholders);
    for (size_t i = 0; i < out->credential_count; i++)
        out->handout.placeholders[i] = arena_copy(arena, parcel_bytes(parcel));
    out->handout.variables = unpack_list(parcel, arena);
    out->handout.extra_roots = arena_copy(arena, parcel_bytes(parcel));
    out->files.hidden = unpack_list(parcel, arena);
    out->files.held = unpack_list(parcel, arena);
    out->files.words = unpack_list(parcel, arena);
    out->link = parcel_take_fd(parcel);
    out->log = parcel_take_fd(parcel);
    return parcel->type == GATEWAY_OPEN && parcel_read_whole(parcel);
}

void gateway_outcome_pack(const struct outcome *outcome, struct parcel *parcel)
{
    proxy_usage_pack(parcel, &outcome->usage);
    findings_pack(&outcome->findings, parcel);
    parcel_add_number(parcel, outcome->stopped_on);
    parcel_add_number(parcel, outcome->stop_cause);
    parcel_add_number(parcel, outcome->has_failed);
    parcel_add_number(parcel, outcome->has_sandbox_failed);
    parcel_add_number(parcel, outcome->was_dismissed);
    parcel_add_number(parcel, outcome->early_failure_status);
    parcel_add_error(parcel, &outcome->error);
    sandbox_ending_pack(&outcome->ending, parcel);
    parcel->type = GATEWAY_END;
}

bool gateway_outcome_unpack(struct parcel *parcel, struct findings *findings, struct outcome *out)
{
    proxy_usage_unpack(parcel, &out->usage);
    findings_unpack(parcel, findings);
    out->stopped_on = (enum reason)parcel_number_up_to(parcel, REASON_COUNT - 1);
    out->stop_cause = (enum stop_cause)parcel_number_up_to(parcel, STOP_CAUSE_COUNT - 1);
    out->has_failed = parcel_number(parcel);
    out->has_sandbox_failed = parcel_number(parcel);
    out->was_dismissed = parcel_number(parcel);
    out->early_failure_status = (int)parcel_number_up_to(parcel, UINT8_MAX);
    parcel_error(parcel, &out->error);
    return sandbox_ending_unpack(parcel, &out->ending);
}
