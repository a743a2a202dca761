/* `lychgate serve`: one gateway for the tasks of many clients. */

#include "gateway/cli/command.h"
#include "gateway/keeper/serve/server.h"

static bool serve(struct options *options, UNUSED int *status, struct error *error)
{
    return options->config ? server_run(options->config, error)
                           : error_set(error, "write lychgate serve --config FILE", "--config is missing");
}

const struct command serve_command = {
    .name = "serve",
    .usage = "--config FILE",
    .summary = "Be a shared gateway, which holds the secrets for many clients' tasks.",
    .groups = OPTIONS_CONFIG,
    .run = serve,
};
