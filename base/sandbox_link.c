#include "base/sandbox_link.h"

#include <sys/mman.h>
#include <sys/xattr.h>

#include "base/file.h"
#include "base/landlock.h"

bool sandbox_has_whole_overlays(void)
{
    CLEANUP(fd_close) int file = memfd_create("probe", MFD_CLOEXEC);
    return fsetxattr(file, "user.probe", "", 0, 0) == 0;
}

uint64_t sandbox_landlock_rights(bool allows_nesting)
{
    /* Any rule on files forbids mounting, which a nested sandbox must do. The first Landlock, with no right to refer,
     * forbids moving a file to another folder. */
    uint64_t known = landlock_known_rights();
    return allows_nesting || !(known & LANDLOCK_ACCESS_FS_REFER) ? 0 : known;
}

static void pack_mounts(const struct sandbox_spec *spec, struct parcel *parcel)
{
    parcel_add_number(parcel, spec->mount_count);
    for (size_t i = 0; i < spec->mount_count; i++) {
        parcel_add_string(parcel, spec->mounts[i].source);
        parcel_add_string(parcel, spec->mounts[i].target);
        parcel_add_number(parcel, spec->mounts[i].access);
    }
    parcel_add_strings(parcel, &spec->covered);
    parcel_add_strings(parcel, &spec->read_only);
}

static void unpack_mounts(struct parcel *parcel, struct arena *arena, struct sandbox_spec *out)
{
    out->mount_count = parcel_count(parcel);
    struct sandbox_mount *mounts = arena_alloc(arena, out->mount_count, sizeof *mounts);
    for (size_t i = 0; i < out->mount_count; i++) {
        mounts[i].source = parcel_string(parcel);
        mounts[i].target = parcel_string(parcel);
        mounts[i].access = (enum sandbox_access)parcel_number_up_to(parcel, SANDBOX_SCRATCH);
    }
    out->mounts = mounts;
    out->covered = parcel_strings(parcel, arena);
    out->read_only = parcel_strings(parcel, arena);
}

static void pack_home(const struct sandbox_spec *spec, struct parcel *parcel)
{
    parcel_add_string(parcel, spec->home);
    parcel_add_string(parcel, spec->lasting_home);
    parcel_add_number(parcel, spec->seed_count);
    for (size_t i = 0; i < spec->seed_count; i++) {
        parcel_add_string(parcel, spec->seeds[i].path);
        parcel_add_string(parcel, spec->seeds[i].text);
        parcel_add_number(parcel, spec->seeds[i].kind);
    }
}

static void unpack_home(struct parcel *parcel, struct arena *arena, struct sandbox_spec *out)
{
    out->home = parcel_string(parcel);
    const char *lasting_home = parcel_string(parcel);
    out->lasting_home = lasting_home[0] ? lasting_home : NULL;
    out->seed_count = parcel_count(parcel);
    struct sandbox_seed *seeds = arena_alloc(arena, out->seed_count, sizeof *seeds);
    for (size_t i = 0; i < out->seed_count; i++) {
        seeds[i].path = parcel_string(parcel);
        seeds[i].text = parcel_string(parcel);
        seeds[i].kind = (enum sandbox_seed_kind)parcel_number_up_to(parcel, SANDBOX_SEED_LINK);
    }
    out->seeds = seeds;
}

static void pack_network(const struct sandbox_spec *spec, struct parcel *parcel)
{
    parcel_add_value(parcel, &spec->addresses, sizeof spec->addresses);
    parcel_add_number(parcel, spec->localhost_port_count);
    for (size_t i = 0; i < spec->localhost_port_count; i++)
        parcel_add_number(parcel, spec->localhost_ports[i]);
}

static void unpack_network(struct parcel *parcel, struct arena *arena, struct sandbox_spec *out)
{
    parcel_value(parcel, &out->addresses, sizeof out->addresses);
    out->localhost_port_count = parcel_count(parcel);
    uint16_t *ports = arena_alloc(arena, out->localhost_port_count, sizeof *ports);
    for (size_t i = 0; i < out->localhost_port_count; i++)
        ports[i] = (uint16_t)parcel_number_up_to(parcel, UINT16_MAX);
    out->localhost_ports = ports;
}

void sandbox_spec_pack(const struct sandbox_spec *spec, struct parcel *parcel)
{
    parcel->type = SANDBOX_SPEC;
    parcel_add_strings(parcel, &spec->argv);
    parcel_add_strings(parcel, &spec->environment);
    parcel_add_string(parcel, spec->workdir);
    parcel_add_string(parcel, spec->user);
    pack_home(spec, parcel);
    pack_mounts(spec, parcel);
    pack_network(spec, parcel);
    parcel_add_number(parcel, spec->allows_nesting);
    parcel_add_number(parcel, spec->disk_bytes);
    for (size_t i = 0; i < COUNT(spec->streams); i++)
        parcel_add_fd(parcel, spec->streams[i]);
    parcel_add_fd(parcel, spec->proxy_channel);
    parcel_add_fd(parcel, spec->limits_channel);
}

bool sandbox_spec_unpack(struct parcel *parcel, struct arena *arena, struct sandbox_spec *out)
{
    out->argv = parcel_strings(parcel, arena);
    out->environment = parcel_strings(parcel, arena);
    out->workdir = parcel_string(parcel);
    out->user = parcel_string(parcel);
    unpack_home(parcel, arena, out);
    unpack_mounts(parcel, arena, out);
    unpack_network(parcel, arena, out);
    out->allows_nesting = parcel_number(parcel);
    out->disk_bytes = parcel_number(parcel);
    for (size_t i = 0; i < COUNT(out->streams); i++)
        out->streams[i] = parcel_take_fd(parcel);
    out->proxy_channel = parcel_take_fd(parcel);
    out->limits_channel = parcel_take_fd(parcel);
    return parcel->type == SANDBOX_SPEC && parcel_read_whole(parcel) && out->argv.count > 0;
}

void sandbox_files_pack(const struct sandbox_files *files, struct parcel *parcel)
{
    parcel->type = SANDBOX_GO;
    parcel_add_number(parcel, files->count);
    for (size_t i = 0; i < files->count; i++) {
        parcel_add_string(parcel, files->items[i].path);
        /* The system's roots go by many names, and are sent once. */
        bool is_copy = i && span_equal(files->items[i].content, files->items[i - 1].content);
        parcel_add_number(parcel, is_copy);
        if (!is_copy)
            parcel_add_bytes(parcel, files->items[i].content);
    }
}

bool sandbox_files_unpack(struct parcel *parcel, struct arena *arena, struct sandbox_files *out)
{
    size_t count = parcel_count(parcel);
    struct sandbox_file *items = arena_alloc(arena, count, sizeof *items);
    for (size_t i = 0; i < count; i++) {
        items[i].path = parcel_string(parcel);
        items[i].content = parcel_number_up_to(parcel, i > 0) ? items[i - 1].content : parcel_bytes(parcel);
    }
    *out = (struct sandbox_files){items, count};
    return parcel->type == SANDBOX_GO && parcel_read_whole(parcel);
}

void sandbox_ending_pack(const struct sandbox_ending *ending, struct parcel *parcel)
{
    parcel->type = SANDBOX_ENDED;
    parcel_add_number(parcel, ending->wait_status);
    parcel_add_number(parcel, ending->cpu_us);
    parcel_add_number(parcel, ending->peak_memory_bytes);
    parcel_add_number(parcel, ending->hits.kinds);
    parcel_add_number(parcel, ending->hits.worst);
}

bool sandbox_ending_unpack(struct parcel *parcel, struct sandbox_ending *out)
{
    out->wait_status = (int)parcel_number_up_to(parcel, UINT16_MAX);
    out->cpu_us = parcel_number(parcel);
    out->peak_memory_bytes = parcel_number(parcel);
    out->hits.kinds = (unsigned)parcel_number_up_to(parcel, (1 << LIMIT_COUNT) - 1);
    out->hits.worst = (enum limit_kind)parcel_number_up_to(parcel, LIMIT_COUNT - 1);
    return parcel_read_whole(parcel);
}
