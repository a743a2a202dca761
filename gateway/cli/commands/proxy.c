/* `lychgate proxy`: one task's gateway, for a client that is confined some other way. */

#include "base/text.h"
#include "gateway/cli/command.h"
#include "gateway/cli/single_task.h"
#include "gateway/keeper/fronts/door.h"

struct opening {
    const struct options *options;
    struct outcome *outcome;
    struct door_place place;
    struct env_file file;
};

static bool on_ready(void *context, const struct door_offer *offer, struct error *error)
{
    struct opening *opening = context;
    if (!env_file_write(&opening->file, &offer->variables, &offer->trust, error))
        return false;
    CLEANUP(buffer_free) struct buffer text = {0};
    buffer_printf(&text, "lychgate: task %s listens on %.*s; its clients' variables are in ", opening->outcome->task,
                  SPAN_ARG(offer->address));
    text_append_printable(&text, span_view_string(opening->options->env_file));
    buffer_append_byte(&text, '\n');
    if (!address_is_loopback(&opening->place.address) && !opening->place.certificates.len)
        buffer_append_string(&text, "  the token crosses the network in the clear; --tls-cert prevents that\n");
    single_task_announce(opening->options, &text, opening->outcome);
    return true;
}

static bool read_flags(struct options *options, struct opening *opening, struct error *error)
{
    const char *certificate = options->tls_certificate;
    if (!options->env_file)
        return error_set(error, "add --env-file FILE", "clients need a file from which to learn the task's token");
    if (options->tls_key && !certificate)
        return error_set(error, "add --tls-cert FILE", "--tls-key has no certificate to go with");
    return env_file_locate(options->env_file, &options->arena, &opening->file, error) &&
           door_place_parse(options->listen, options->advertise, &opening->place, error) &&
           (!certificate ||
            door_place_secure(&opening->place, certificate, options->tls_key ? options->tls_key : certificate,
                              &options->arena, error)) &&
           (door_place_check_name(&opening->place, error) || error_wrap(error, "--advertise"));
}

static bool conduct(struct options *options, const struct task_order *order, struct outcome *outcome,
                    struct error *error)
{
    struct opening opening = {.options = options, .outcome = outcome};
    struct front *front;
    return read_flags(options, &opening, error) &&
           door_front_new(&opening.place, &(struct door_listener){on_ready, &opening}, &front, error) &&
           single_task_serve(options, order, front, &opening.file, outcome, error);
}

static bool run(struct options *options, int *status, struct error *error)
{
    return single_task_run(conduct, options, status, error);
}

const struct command proxy_command = {
    .name = "proxy",
    .usage = "[FLAGS] --env-file FILE",
    .summary = "Be the HTTPS_PROXY or base URL of a client that is confined some other way.",
    .groups = OPTIONS_POLICY | OPTIONS_TASK | OPTIONS_GATEWAY | OPTIONS_LISTEN | OPTIONS_ENV_FILE | OPTIONS_JSON,
    .run = run,
    .on_failure = single_task_fail,
};
