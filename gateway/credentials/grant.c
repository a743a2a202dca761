#include "gateway/credentials/grant.h"

#include <jansson.h>
#include <sys/param.h>

#include "base/clock.h"

enum { UNSTATED_LIFETIME_S = 600, LONGEST_LIFETIME_S = 86400, TOLERATED_SKEW_S = 10 };

static const struct oauth2_fault {
    const char *code, *fix;
} oauth2_faults[] = {
    {"invalid_client", "check the client's id and secret, or try `client-auth: body`"},
    {"invalid_grant", "get a new refresh token or key, and check this machine's clock"},
    {"invalid_scope", "ask only for scopes that the client has"},
    {"invalid_request", "check which parameters the server wants, or try `client-auth: body`"},
    {"unauthorized_client", "allow this kind of grant for the client"},
    {"unsupported_grant_type", "check whether the server wants a refresh token"},
    {"access_denied", "check what the client is allowed"},
};

static const struct github_fault {
    unsigned status;
    const char *fix;
} github_faults[] = {
    {401, "check app-id, the private key and this machine's clock"},
    {403, "check that the installation is not suspended"},
    {404, "check installation-id"},
    {422, "name only repositories and permissions that the installation has"},
};

static json_t *load(const struct grant_answer *answer)
{
    return json_loadb(answer->body.ptr, answer->body.len, JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL, NULL);
}

static struct span text_of(const json_t *object, const char *name)
{
    return span_view_string(json_string_value(json_object_get(object, name)));
}

/* NULL unless the member is a text that can stand in a header. */
static struct secret *secret_of(const json_t *object, const char *name)
{
    struct span text = text_of(object, name);
    for (size_t i = 0; i < text.len; i++)
        if (text.ptr[i] < ' ' || text.ptr[i] > '~')
            return NULL;
    return text.len ? secret_new(text) : NULL;
}

static void set_lifetime(struct grant *grant, const struct grant_answer *answer, uint64_t lifetime_s)
{
    grant->lease.renew_us = grant->lease.end_us = LEASE_NEVER;
    lease_limit(&grant->lease, answer->asked_us, MIN(lifetime_s, LONGEST_LIFETIME_S) * 1000 * 1000);
}

/* Goes by the server's clock where ours is clearly another. A second is taken off, since `asked_s` is rounded down. */
static bool set_end(struct grant *grant, const struct grant_answer *answer, struct span end, struct error *error)
{
    uint64_t end_s, now_s = answer->asked_s + 1, server_s;
    if (!clock_parse_rfc3339(end, &end_s))
        return error_set(error, NULL, "the secret's end is not a time like 2027-01-02T09:00:00Z");
    if (clock_parse(answer->date, "%a, %d %b %Y %H:%M:%S GMT", &server_s) &&
        MAX(server_s, now_s) - MIN(server_s, now_s) > TOLERATED_SKEW_S)
        now_s = server_s + 1;
    set_lifetime(grant, answer, end_s - MIN(end_s, now_s));
    return end_s >= now_s ||
           error_set(error, "renew the login, and check this machine's clock", "the secret has expired");
}

static bool refuse(const struct grant_answer *answer, const char *code, const char *fix, struct error *error)
{
    return error_set(error, fix, "the token server answered with status %u and %s", answer->status,
                     code ? code : "no usable token");
}

/* Some servers send the number as a text. */
static uint64_t read_lifetime_s(const json_t *reply)
{
    const json_t *number = json_object_get(reply, "expires_in");
    uint64_t seconds;
    if (json_is_number(number))
        return (uint64_t)MIN(MAX(json_number_value(number), 0), LONGEST_LIFETIME_S);
    return span_parse_number(text_of(reply, "expires_in"), UINT64_MAX, &seconds) ? seconds : UNSTATED_LIFETIME_S;
}

bool grant_read_oauth2(const struct grant_answer *answer, struct grant *out, struct error *error)
{
    json_auto_t *reply = load(answer);
    if (answer->status / 100 == 2) {
        out->lease.parts[PART_SECRET] = secret_of(reply, "access_token");
        out->refresh_token = secret_of(reply, "refresh_token");
    }
    if (out->lease.parts[PART_SECRET]) {
        set_lifetime(out, answer, read_lifetime_s(reply));
        return true;
    }
    for (size_t i = 0; i < COUNT(oauth2_faults); i++)
        if (span_equal(text_of(reply, "error"), span_view_string(oauth2_faults[i].code)))
            return refuse(answer, oauth2_faults[i].code, oauth2_faults[i].fix, error);
    return refuse(answer, NULL, answer->status < 500 ? "check the token endpoint's URL" : "try again later", error);
}

bool grant_read_github_app(const struct grant_answer *answer, struct grant *out, struct error *error)
{
    json_auto_t *reply = load(answer);
    if (answer->status / 100 == 2 && (out->lease.parts[PART_SECRET] = secret_of(reply, "token")))
        return set_end(out, answer, text_of(reply, "expires_at"), error);
    const char *fix = answer->status < 500 ? "check api-url" : "try again later";
    for (size_t i = 0; i < COUNT(github_faults); i++)
        if (github_faults[i].status == answer->status)
            fix = github_faults[i].fix;
    return refuse(answer, NULL, fix, error);
}

bool grant_read_aws_process(const struct grant_answer *answer, struct grant *out, struct error *error)
{
    static const char fix[] = "run the command yourself, and compare with `aws configure export-credentials`";
    json_auto_t *reply = load(answer);
    if (!reply)
        return error_set(error, fix, "what credential-process printed is not valid JSON");
    out->lease = (struct lease){.parts = {[PART_IDENTITY] = secret_of(reply, "AccessKeyId"),
                                          [PART_SECRET] = secret_of(reply, "SecretAccessKey"),
                                          [PART_TOKEN] = secret_of(reply, "SessionToken")},
                                .renew_us = LEASE_NEVER,
                                .end_us = LEASE_NEVER};
    if (json_number_value(json_object_get(reply, "Version")) != 1 || !out->lease.parts[PART_IDENTITY] ||
        !out->lease.parts[PART_SECRET])
        return error_set(error, fix,
                         "credential-process did not print JSON with Version 1, AccessKeyId and SecretAccessKey");
    const json_t *end = json_object_get(reply, "Expiration");
    return !end || json_is_null(end) || set_end(out, answer, text_of(reply, "Expiration"), error);
}

void grant_free(struct grant *grant)
{
    lease_free(&grant->lease);
    secret_free(&grant->refresh_token);
}
