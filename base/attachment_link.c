#include "base/attachment_link.h"

#include "base/sandbox_events.h"

enum { IPV4_BITS = 32, MAPPED_BITS = 96 };

void attachment_spec_pack(const struct attachment_spec *spec, struct parcel *parcel)
{
    parcel->type = SANDBOX_ATTACH;
    parcel_add_string(parcel, spec->interface);
    parcel_add_value(parcel, &spec->address, sizeof spec->address);
    parcel_add_number(parcel, spec->prefix_bits);
    parcel_add_value(parcel, &spec->addresses, sizeof spec->addresses);
    parcel_add_number(parcel, spec->localhost_port_count);
    parcel_add_value(parcel, spec->localhost_ports, spec->localhost_port_count * sizeof *spec->localhost_ports);
    parcel_add_number(parcel, spec->log_max_bytes);
    parcel_add_fd(parcel, spec->namespace);
    parcel_add_fd(parcel, spec->proxy_channel);
}

bool attachment_spec_unpack(struct parcel *parcel, struct arena *arena, struct attachment_spec *out)
{
    out->interface = parcel_string(parcel);
    parcel_value(parcel, &out->address, sizeof out->address);
    out->prefix_bits = (unsigned)parcel_number_up_to(parcel, IPV4_BITS);
    parcel_value(parcel, &out->addresses, sizeof out->addresses);
    out->localhost_port_count = parcel_number_up_to(parcel, SANDBOX_MAX_LOCALHOST_PORTS);
    uint16_t *ports = arena_alloc(arena, SANDBOX_MAX_LOCALHOST_PORTS, sizeof *ports);
    parcel_value(parcel, ports, out->localhost_port_count * sizeof *ports);
    out->localhost_ports = ports;
    out->log_max_bytes = parcel_number(parcel);
    out->namespace = parcel_take_fd(parcel);
    out->proxy_channel = parcel_take_fd(parcel);
    return parcel->type == SANDBOX_ATTACH && parcel_read_whole(parcel);
}

struct address_range attachment_subnet(const struct address *address, unsigned prefix_bits)
{
    uint32_t mask = (uint32_t)(UINT64_MAX << (IPV4_BITS - prefix_bits));
    return (struct address_range){address_from_ipv4(address_to_ipv4(address) & mask), MAPPED_BITS + prefix_bits};
}
