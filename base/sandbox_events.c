#include "base/sandbox_events.h"

bool sandbox_check_localhost_ports(size_t count, struct error *error)
{
    return count <= SANDBOX_MAX_LOCALHOST_PORTS ||
           error_set(error, "name fewer", "a policy can name at most %d ports of localhost",
                     SANDBOX_MAX_LOCALHOST_PORTS);
}

void sandbox_sockets_pack(const struct sandbox_sockets *sockets, struct parcel *parcel)
{
    parcel->type = SANDBOX_SOCKETS;
    parcel_add_fd(parcel, sockets->dns);
    for (size_t i = 0; i < sockets->listener_count; i++)
        parcel_add_fd(parcel, sockets->listeners[i]);
}

bool sandbox_sockets_unpack(struct parcel *parcel, struct sandbox_sockets *out)
{
    if (parcel->type != SANDBOX_SOCKETS || parcel->fd_count < 2)
        return false;
    out->dns = parcel_take_fd(parcel);
    out->listener_count = parcel->fd_count - 1;
    for (size_t i = 0; i < out->listener_count; i++)
        out->listeners[i] = parcel_take_fd(parcel);
    return parcel_read_whole(parcel);
}

void sandbox_published_pack(const struct sandbox_published *published, struct parcel *parcel)
{
    parcel->type = SANDBOX_PUBLISHED;
    parcel_add_number(parcel, published->count);
    for (size_t i = 0; i < published->count; i++) {
        parcel_add_fd(parcel, published->listeners[i]);
        parcel_add_number(parcel, published->ports[i]);
    }
}

bool sandbox_published_unpack(struct parcel *parcel, struct sandbox_published *out)
{
    out->count = parcel_number_up_to(parcel, SANDBOX_MAX_PUBLISHED);
    for (size_t i = 0; i < out->count; i++) {
        out->listeners[i] = parcel_take_fd(parcel);
        out->ports[i] = (uint16_t)parcel_number_up_to(parcel, UINT16_MAX);
    }
    return parcel->type == SANDBOX_PUBLISHED && parcel_read_whole(parcel);
}

void sandbox_door_pack(const struct sandbox_door *door, struct parcel *parcel)
{
    parcel->type = SANDBOX_DOOR;
    parcel_add_fd(parcel, door->listener);
    parcel_add_bytes(parcel, door->token);
    parcel_add_bytes(parcel, host_view(&door->host));
    parcel_add_number(parcel, door->port);
    parcel_add_bytes(parcel, door->certificates);
    parcel_add_bytes(parcel, door->key);
}

bool sandbox_door_unpack(struct parcel *parcel, struct sandbox_door *out)
{
    out->listener = parcel_take_fd(parcel);
    out->token = parcel_bytes(parcel);
    bool has_host = host_parse(parcel_bytes(parcel), &out->host, &(struct error){0});
    out->port = (uint16_t)parcel_number_up_to(parcel, UINT16_MAX);
    out->certificates = parcel_bytes(parcel);
    out->key = parcel_bytes(parcel);
    return parcel->type == SANDBOX_DOOR && parcel_read_whole(parcel) && has_host &&
           out->token.len == SANDBOX_DOOR_TOKEN_BYTES;
}

void sandbox_packet_pack(const struct sandbox_packet *packet, struct parcel *parcel)
{
    parcel->type = SANDBOX_PACKET;
    parcel_add_number(parcel, packet->protocol);
    parcel_add_value(parcel, &packet->destination, sizeof packet->destination);
    parcel_add_number(parcel, packet->port);
    parcel_add_number(parcel, packet->count);
    sender_pack(&packet->sender, parcel);
}

bool sandbox_packet_unpack(struct parcel *parcel, struct sandbox_packet *out)
{
    out->protocol = (uint8_t)parcel_number_up_to(parcel, UINT8_MAX);
    parcel_value(parcel, &out->destination, sizeof out->destination);
    out->port = (uint16_t)parcel_number_up_to(parcel, UINT16_MAX);
    out->count = parcel_number_up_to(parcel, UINT32_MAX);
    out->sender = sender_unpack(parcel);
    return parcel->type == SANDBOX_PACKET && parcel_read_whole(parcel) && out->count > 0;
}

void sandbox_exec_pack(const struct sandbox_exec *exec, struct parcel *parcel)
{
    parcel->type = SANDBOX_EXEC;
    parcel_add_number(parcel, exec->pid);
    parcel_add_number(parcel, exec->ppid);
    parcel_add_string(parcel, exec->path);
    parcel_add_string(parcel, exec->cwd);
    parcel_add_strings(parcel, &exec->argv);
    parcel_add_number(parcel, exec->is_partial);
}

bool sandbox_exec_unpack(struct parcel *parcel, struct arena *arena, struct sandbox_exec *out)
{
    out->pid = (uint32_t)parcel_number_up_to(parcel, UINT32_MAX);
    out->ppid = (uint32_t)parcel_number_up_to(parcel, UINT32_MAX);
    out->path = parcel_string(parcel);
    out->cwd = parcel_string(parcel);
    out->argv = parcel_strings(parcel, arena);
    out->is_partial = parcel_number(parcel);
    return parcel->type == SANDBOX_EXEC && parcel_read_whole(parcel);
}

void sandbox_limit_pack(enum limit_kind kind, const struct limit *limit, struct parcel *parcel)
{
    parcel->type = SANDBOX_LIMIT;
    parcel_add_number(parcel, kind);
    parcel_add_number(parcel, limit->max);
    parcel_add_number(parcel, limit->enforcer);
}

bool sandbox_limit_unpack(struct parcel *parcel, enum limit_kind *kind, struct limit *out)
{
    *kind = (enum limit_kind)parcel_number_up_to(parcel, LIMIT_COUNT - 1);
    *out = (struct limit){.max = parcel_number(parcel), .gauge = -1};
    out->enforcer = (enum enforcer)parcel_number_up_to(parcel, ENFORCER_COUNT - 1);
    return parcel->type == SANDBOX_LIMIT && parcel_read_whole(parcel);
}
