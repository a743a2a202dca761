#include "gateway/keeper/secrets/renewal.h"

#include "base/clock.h"
#include "base/file.h"
#include "certs/identity.h"
#include "gateway/keeper/secrets/token_fetch.h"
#include "gateway/keeper/secrets/token_file.h"

/* How long a changed file may go unnoticed. */
enum { FILE_LIFETIME_US = 600 * 1000 };

static struct grant_answer stamp(void)
{
    return (struct grant_answer){.asked_us = clock_steady_us(), .asked_s = clock_wall_us() / 1000 / 1000};
}

static bool lend_stock(UNUSED const struct kind_settings *settings, struct stock *stock, struct lease *out,
                       UNUSED struct error *error)
{
    *out = (struct lease){.renew_us = LEASE_NEVER, .end_us = LEASE_NEVER};
    for (size_t i = 0; i < PART_COUNT; i++) {
        out->parts[i] = secret_copy(stock->parts[i]);
        if (stock_follows_file(stock, i))
            lease_limit(out, clock_steady_us(), FILE_LIFETIME_US);
        else
            lease_limit(out, stock->stale_us[i], 0);
    }
    return true;
}

static bool lend_aws_key(const struct kind_settings *settings, struct stock *stock, struct lease *out,
                         struct error *error)
{
    if (!settings->has_process)
        return lend_stock(settings, stock, out, error);
    CLEANUP(grant_free) struct grant grant = {0};
    struct grant_answer answer = stamp();
    answer.body = secret_expose(stock->parts[PART_SECRET]);
    stock->stale_us[PART_SECRET] = 0;
    if (!grant_read_aws_process(&answer, &grant, error))
        return false;
    *out = lease_copy(&grant.lease);
    return true;
}

static bool lend_certificate(const struct kind_settings *settings, struct stock *stock, struct lease *out,
                             struct error *error)
{
    CLEANUP(identity_free) struct identity identity = {0};
    return identity_load(secret_expose(stock->parts[PART_IDENTITY]), secret_expose(stock->parts[PART_SECRET]),
                         &identity, error) &&
           lend_stock(settings, stock, out, error);
}

/* A kind either lends what it has, or trades that for a token, which is then all that a proxy sees. */
static const struct kind {
    bool (*lend)(const struct kind_settings *settings, struct stock *stock, struct lease *out, struct error *error);
    bool (*ask)(const struct token_order *order, struct arena *arena, struct token_request *out, struct error *error);
    bool (*read)(const struct grant_answer *answer, struct grant *out, struct error *error);
} kinds[] = {
    [CREDENTIAL_SECRET] = {.lend = lend_stock},
    [CREDENTIAL_AWS] = {.lend = lend_aws_key},
    [CREDENTIAL_OAUTH2] = {.ask = token_request_oauth2, .read = grant_read_oauth2},
    [CREDENTIAL_GITHUB_APP] = {.ask = token_request_github_app, .read = grant_read_github_app},
    [CREDENTIAL_GOOGLE] = {.ask = token_request_google, .read = grant_read_oauth2},
    [CREDENTIAL_CLIENT_CERT] = {.lend = lend_certificate},
};

static bool write_request(const struct renewal *renewal, const struct stock *stock, struct arena *arena,
                          struct token_request *out, struct error *error)
{
    struct token_order order = {&renewal->credential->settings, stock->parts, stamp().asked_s};
    return kinds[renewal->credential->kind].ask(&order, arena, out, error);
}

/* `path` is NULL unless the old token came from a file. One that cannot be saved still serves this task. */
static void keep_refresh_token(const struct renewal *renewal, struct stock *stock, const char *path,
                               struct secret **token)
{
    if (!*token || !stock->parts[PART_TOKEN] ||
        span_equal(secret_expose(*token), secret_expose(stock->parts[PART_TOKEN])))
        return;
    secret_free(&stock->parts[PART_TOKEN]);
    stock->parts[PART_TOKEN] = secret_take(token);
    struct error error;
    error_set(&error, NULL, "its source is not a file");
    if (path && token_file_save(path, stock->sources[PART_TOKEN].json, stock->parts[PART_TOKEN], &error))
        return;
    stock->stale_us[PART_TOKEN] = LEASE_NEVER;
    error_wrap(&error, "credential %s: the server gave a new refresh token, which will be lost with this task",
               renewal->credential->name);
    error_set_fix(&error, "keep the token in a file of a folder that you can write; the old one may no longer work");
    if (!stock->has_unsaved_token)
        error_report(&error);
    stock->has_unsaved_token = true;
}

static bool trade(const struct renewal *renewal, struct stock *stock, struct lease *out, struct error *error)
{
    const char *path = NULL;
    if (stock_follows_file(stock, PART_TOKEN))
        path = view_trace(renewal->view, stock->sources[PART_TOKEN].file).end;
    CLEANUP(fd_close) int lock = -1;
    CLEANUP(grant_free) struct grant grant = {0};
    struct arena *arena = renewal->view->arena;
    struct token_request request;
    if ((path && !token_file_lock(path, &lock, error)) || !stock_refresh(stock, renewal->view, error) ||
        !write_request(renewal, stock, arena, &request, error))
        return false;
    struct grant_answer answer = stamp();
    bool is_granted = token_fetch(&request, renewal->names, renewal->access, arena, &answer, error) &&
                      kinds[renewal->credential->kind].read(&answer, &grant, error);
    keep_refresh_token(renewal, stock, path, &grant.refresh_token);
    if (is_granted)
        *out = lease_copy(&grant.lease);
    return is_granted;
}

bool renewal_begin(const struct renewal *renewal, struct stock *stock, struct lease *out, struct error *error)
{
    const struct kind *kind = &kinds[renewal->credential->kind];
    CLEANUP(arena_free) struct arena arena = {0};
    struct token_request unsent;
    return kind->lend ? kind->lend(&renewal->credential->settings, stock, out, error)
                      : write_request(renewal, stock, &arena, &unsent, error);
}

bool renewal_is_slow(const struct renewal *renewal, const struct stock *stock)
{
    return kinds[renewal->credential->kind].ask || stock_needs_command(stock);
}

bool renewal_run(const struct renewal *renewal, struct stock *stock, struct lease *out, struct error *error)
{
    const struct kind *kind = &kinds[renewal->credential->kind];
    if (kind->ask)
        return trade(renewal, stock, out, error);
    return stock_refresh(stock, renewal->view, error) && kind->lend(&renewal->credential->settings, stock, out, error);
}
