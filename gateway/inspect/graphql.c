#include "gateway/inspect/graphql.h"

#include <openssl/sha.h>

#include "base/encoding.h"
#include "gateway/inspect/github.h"
#include "gateway/inspect/json_member.h"

enum { MAX_QUOTED_BYTES = 100 };

/* Any other key of a body could name a stored document. */
static const char *const body_keys[] = {"query", "operationName", "variables", "extensions"};

/* A query also holds keys and the like, so there it is the known ways to name a stored document that are listed. */
static const struct span stored_names[] = {SPAN_INIT("id"),        SPAN_INIT("documentId"),  SPAN_INIT("doc_id"),
                                           SPAN_INIT("queryId"),   SPAN_INIT("operationId"), SPAN_INIT("hash"),
                                           SPAN_INIT("extensions")};

static bool refuse_stored(struct error *error)
{
    return error_set(error, NULL, "it has no GraphQL document, or names a stored one, which cannot be read");
}

static bool check_document(struct subject *subject, const struct graphql_condition *condition, struct span text,
                           struct span variables, struct error *error)
{
    CLEANUP(arena_free) struct arena arena = {0};
    struct graphql_roots roots;
    if (!graphql_document_read(text, &arena, &roots, error))
        return false;
    for (size_t i = 0; i < roots.count; i++) {
        struct span operation = roots.items[i].operation, name = roots.items[i].field->name;
        bool is_listed = patterns_match(&condition->fields, name) || span_equal(name, SPAN("__typename"));
        if (!is_listed || !patterns_match(&condition->operations, operation))
            return error_set(error, NULL, "the %.*s %.*s is not allowed", SPAN_ARG(operation),
                             SPAN_ARG(span_first(name, MAX_QUOTED_BYTES)));
    }
    return !condition->repository.len ||
           github_check(condition->repository, &roots, variables, subject->ids, subject->arena, error);
}

/* Apollo's clients send a document along with its hash. If the two differ, a server may run what the hash names. */
static bool check_hash(struct span request, struct span document, struct error *error)
{
    CLEANUP(buffer_free) struct buffer expected = {0}, scratch = {0};
    struct span extensions, persisted, hash;
    if (!json_member(request, "extensions", &extensions, error) ||
        !json_member(extensions, "persistedQuery", &persisted, error) ||
        !json_member(persisted, "sha256Hash", &hash, error))
        return false;
    /* Some servers parse a string in its place. */
    if (!persisted.len)
        return !json_is_string(extensions) || refuse_stored(error);
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)document.ptr, document.len, digest);
    hex_encode(&expected, (struct span){(const char *)digest, sizeof digest});
    return span_equal(json_text(hash, &scratch), buffer_view(&expected)) || refuse_stored(error);
}

static bool check_request(struct subject *subject, const struct terms *terms, struct span request, struct error *error)
{
    CLEANUP(buffer_free) struct buffer scratch = {0};
    struct span rest = request, query, variables;
    if (!json_member(request, "query", &query, error) || !json_member(request, "variables", &variables, error))
        return false;
    if (!json_is_string(query) || !json_enter(&rest, '{'))
        return refuse_stored(error);
    for (; json_has_next(&rest); json_take(&rest))
        if (!span_is_among(json_text(json_take(&rest), &scratch), body_keys, COUNT(body_keys)))
            return error_set(error, NULL, "the body has a key besides query, operationName, variables and extensions");
    struct span document = json_text(query, &scratch);
    return check_document(subject, &terms->graphql, document, variables, error) && check_hash(request, document, error);
}

static bool check_body(struct subject *subject, const struct terms *terms, struct error *error)
{
    struct span type = {0};
    if (!subject_media_type(subject, &type, error))
        return false;
    if (span_equal_nocase(type, SPAN("application/graphql")))
        return check_document(subject, &terms->graphql, subject->body, SPAN(""), error);
    return subject_check_batch(subject, terms, check_request, error);
}

static bool check_in_repository(struct subject *subject, const struct terms *terms, struct error *error)
{
    /* Variables in the query could take the place of the body's. */
    if (span_has_byte(subject->head->target, '?') || subject->body.len > GRAPHQL_MAX_BYTES)
        return error_set(error, NULL, "the request has a query string, or a body of more than 1 MiB");
    size_t known_count = subject->ids->count;
    if (!check_body(subject, terms, error)) {
        subject->ids->count = known_count;
        return false;
    }
    return subject->ids->is_answered || !subject->ids->count ||
           error_set(error, NULL, "its ids have not been looked up");
}

bool graphql_meets(struct subject *subject, const struct terms *terms, struct error *error)
{
    if (terms->graphql.repository.len)
        return check_in_repository(subject, terms, error);
    /* Servers disagree on which wins where both the query and the body have a document. */
    struct parameters query = query_read(subject->head->target, subject->arena);
    bool has_document = false;
    for (size_t i = 0; i < query.count; i++) {
        const struct parameter *parameter = &query.items[i];
        for (size_t name = 0; name < COUNT(stored_names); name++)
            if (query_parameter_is(parameter, stored_names[name]))
                return refuse_stored(error);
        if (query_parameter_is(parameter, SPAN("query")) &&
            !check_document(subject, &terms->graphql, parameter->value, SPAN(""), error))
            return false;
        has_document |= !parameter->is_disputed && span_equal(parameter->name, SPAN("query"));
    }
    return subject->body.len ? check_body(subject, terms, error) : has_document || refuse_stored(error);
}
