#include "base/proxy_link.h"

#include "base/emit.h"

void proxy_start_pack(struct parcel *parcel, const struct proxy_start *start)
{
    parcel_add_string(parcel, start->task);
    parcel_add_string(parcel, start->served_policy);
    parcel_add_number(parcel, start->serial);
    parcel_add_number(parcel, start->chain.seq);
    parcel_add_value(parcel, start->chain.prev, sizeof start->chain.prev);
    parcel_add_fd(parcel, start->log);
    parcel_add_number(parcel, start->is_hearsay);
    parcel_add_bytes(parcel, start->upstream.extra_roots);
    parcel_add_bytes(parcel, start->upstream.proxy);
    parcel_add_bytes(parcel, start->upstream.no_proxy);
    parcel_add_number(parcel, start->credential_count);
    for (size_t i = 0; i < start->credential_count; i++) {
        const struct proxy_credential *credential = &start->credentials[i];
        parcel_add_bytes(parcel, credential->placeholder);
        parcel_add_number(parcel, credential->is_present);
        lease_pack(parcel, &credential->lease);
    }
}

void proxy_start_unpack(struct parcel *parcel, struct arena *arena, struct proxy_start *out)
{
    *out = (struct proxy_start){.task = arena_copy(arena, parcel_bytes(parcel)).ptr};
    struct span served_policy = parcel_bytes(parcel);
    out->served_policy = served_policy.len ? arena_copy(arena, served_policy).ptr : NULL;
    out->serial = parcel_number(parcel);
    out->chain.seq = parcel_number(parcel);
    parcel_value(parcel, out->chain.prev, sizeof out->chain.prev);
    out->log = parcel_take_fd(parcel);
    out->is_hearsay = parcel_number(parcel);
    out->upstream.extra_roots = arena_copy(arena, parcel_bytes(parcel));
    out->upstream.proxy = arena_copy(arena, parcel_bytes(parcel));
    out->upstream.no_proxy = arena_copy(arena, parcel_bytes(parcel));
    out->credential_count = parcel_count(parcel);
    out->credentials = arena_alloc(arena, out->credential_count, sizeof *out->credentials);
    for (size_t i = 0; i < out->credential_count; i++) {
        out->credentials[i].placeholder = arena_copy(arena, parcel_bytes(parcel));
        out->credentials[i].is_present = parcel_number(parcel);
        out->credentials[i].lease = lease_unpack(parcel);
    }
}

void proxy_usage_pack(struct parcel *parcel, const struct proxy_usage *usage)
{
    parcel_add_number(parcel, usage->requests);
    parcel_add_number(parcel, usage->sent_bytes);
    parcel_add_number(parcel, usage->received_bytes);
    parcel_add_number(parcel, usage->tokens);
}

void proxy_usage_unpack(struct parcel *parcel, struct proxy_usage *out)
{
    out->requests = parcel_number(parcel);
    out->sent_bytes = parcel_number(parcel);
    out->received_bytes = parcel_number(parcel);
    out->tokens = parcel_number(parcel);
}

void proxy_file_pack(struct parcel *parcel, const struct proxy_file *file)
{
    parcel_add_string(parcel, file->path);
    parcel_add_string(parcel, file->moved_to);
}

struct proxy_file proxy_file_unpack(struct parcel *parcel)
{
    const char *path = parcel_string(parcel);
    return (struct proxy_file){path, parcel_string(parcel)};
}

void proxy_emit_hearsay(struct buffer *out, bool is_hearsay)
{
    if (is_hearsay)
        emit_string(out, "reported_by", "client");
}

void proxy_file_emit(struct buffer *out, const struct proxy_file *file)
{
    emit_string(out, "path", file->path);
    emit_string(out, "action", file->moved_to[0] ? "moved-aside" : "replaced-on-host");
    if (file->moved_to[0])
        emit_string(out, "moved_to", file->moved_to);
}
