/* `lychgate attach`: one task's gateway, as the only network of something that exists already. */

#include <inttypes.h>
#include <net/if.h>
#include <unistd.h>

#include "base/attachment_link.h"
#include "base/text.h"
#include "gateway/cli/command.h"
#include "gateway/cli/single_task.h"
#include "gateway/keeper/fronts/attachment.h"

enum { MIN_PREFIX_BITS = 8, PAIR_PREFIX_BITS = 31, LOOPBACK_OCTET = 127, FIRST_MULTICAST_OCTET = 224 };

struct opening {
    const struct options *options;
    struct outcome *outcome;
    struct attachment_target target;
    struct env_file file;
};

static bool on_ready(void *context, const struct string_list *variables, const struct trust_input *trust,
                     struct error *error)
{
    struct opening *opening = context;
    const struct attachment_target *target = &opening->target;
    if (!env_file_write(&opening->file, variables, trust, error))
        return false;
    CLEANUP(buffer_free) struct buffer text = {0};
    buffer_printf(&text, "lychgate: task %s is the network of ", opening->outcome->task);
    text_append_printable(&text, span_view_string(target->interface ? target->interface : target->netns));
    buffer_append_string(&text, "; its variables are in ");
    text_append_printable(&text, span_view_string(opening->options->env_file));
    buffer_append_string(&text, " and at http://" ATTACHMENT_HOST "/env\n");
    single_task_announce(opening->options, &text, opening->outcome);
    return true;
}

static bool is_for_a_host(const struct address *address, unsigned prefix_bits)
{
    uint32_t number = address_to_ipv4(address), octet = number >> 24, host_mask = UINT32_MAX >> prefix_bits;
    return octet && octet != LOOPBACK_OCTET && octet < FIRST_MULTICAST_OCTET &&
           (prefix_bits == PAIR_PREFIX_BITS || ((number & host_mask) && (~number & host_mask)));
}

static bool read_address(const char *text, struct attachment_target *out, struct error *error)
{
    static const char fix[] = "give the gateway's own IPv4 address and the guests' subnet, as in 10.77.0.1/24";
    struct span address, prefix;
    uint64_t bits;
    if (!span_split(span_trim(span_view_string(text)), '/', &address, &prefix) ||
        !address_parse(address, &out->address) || !address_is_ipv4(&out->address) ||
        !span_parse_number(prefix, PAIR_PREFIX_BITS, &bits) || bits < MIN_PREFIX_BITS)
        return error_set(error, fix, "--address %s is not an IPv4 address with a prefix from /%d to /%d", text,
                         MIN_PREFIX_BITS, PAIR_PREFIX_BITS);
    out->prefix_bits = (unsigned)bits;
    return is_for_a_host(&out->address, out->prefix_bits) ||
           error_set(error, fix, "--address %s is not one that a host can have", text);
}

static bool read_interface(const struct options *options, struct attachment_target *out, struct error *error)
{
    out->interface = options->interface;
    if (strlen(out->interface) >= IF_NAMESIZE || strchr(out->interface, '/'))
        return error_set(error, "`ip link` lists them", "there is no interface called %s", out->interface);
    return options->address ? read_address(options->address, out, error)
                            : error_set(error, "add --address CIDR", "the gateway needs an address on the interface");
}

static bool read_pid(struct options *options, struct attachment_target *out, struct error *error)
{
    uint64_t pid;
    if (!span_parse_number(span_trim(span_view_string(options->pid)), INT32_MAX, &pid) ||
        access(arena_printf(&options->arena, "/proc/%" PRIu64, pid).ptr, F_OK) != 0)
        return error_set(error, "give the id that the container's first process has on this machine",
                         "there is no process %s", options->pid);
    out->netns = arena_printf(&options->arena, "/proc/%" PRIu64 "/ns/net", pid).ptr;
    return true;
}

static bool read_target(struct options *options, struct attachment_target *out, struct error *error)
{
    if ((options->netns != NULL) + (options->pid != NULL) + (options->interface != NULL) != 1)
        return error_set(error, "give one of --netns PATH, --pid PID and --interface IF",
                         "there must be exactly one thing to attach to");
    if (options->interface)
        return read_interface(options, out, error);
    if (options->address)
        return error_set(error, "leave it out", "--address goes only with --interface");
    out->netns = options->netns;
    return !options->pid || read_pid(options, out, error);
}

static bool conduct(struct options *options, const struct task_order *order, struct outcome *outcome,
                    struct error *error)
{
    struct opening opening = {.options = options, .outcome = outcome};
    struct front *front;
    if (!read_target(options, &opening.target, error))
        return false;
    if (!options->env_file)
        return error_set(error, "add --env-file FILE", "the workload needs a file from which to learn its variables");
    return env_file_locate(options->env_file, &options->arena, &opening.file, error) &&
           attachment_front_new(&opening.target, &(struct attachment_listener){on_ready, &opening}, &front, error) &&
           single_task_serve(options, order, front, &opening.file, outcome, error);
}

static bool run(struct options *options, int *status, struct error *error)
{
    return single_task_run(conduct, options, status, error);
}

const struct command attach_command = {
    .name = "attach",
    .usage = "[FLAGS] (--netns PATH | --pid PID | --interface IF --address CIDR) --env-file FILE",
    .summary = "Be the only network of a container, a virtual machine or a segment.",
    .groups = OPTIONS_POLICY | OPTIONS_TASK | OPTIONS_ATTACH | OPTIONS_ENV_FILE | OPTIONS_GATEWAY | OPTIONS_JSON,
    .run = run,
    .on_failure = single_task_fail,
};
