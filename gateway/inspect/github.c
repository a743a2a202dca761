#include "gateway/inspect/github.h"

#include "gateway/inspect/graphql_arguments.h"

enum { MAX_QUOTED_BYTES = 100 };

/* Everything on GitHub links to everything else, so a walk that has left the repository gets little more than names. */
enum zone { INSIDE = 1, OUTSIDE = 2 };

/* The fields that lead from a part of a repository to another part of it. Any other leads outside. */
static const char inner_links[] =
    "nodes edges node pageInfo issue issues issueOrPullRequest pullRequest pullRequests label labels milestone "
    "milestones issueType issueTemplates pullRequestTemplates subIssuesSummary comment comments commentEdge "
    "reactionGroups reviews latestReviews reviewRequests reviewThreads autoMergeRequest files commit commits authors "
    "mergeCommit potentialMergeCommit statusCheckRollup contexts checkRunCountsByState statusContextCountsByState "
    "checkSuite workflowRun workflow ref refs baseRef defaultBranchRef branchProtectionRule target object entries "
    "history release releases latestRelease licenseInfo primaryLanguage languages";

/* What gh asks of people, teams, projects, a fork's parent, linked issues and the schema. */
static const char outer_fields[] =
    "__typename nodes totalCount pageInfo hasNextPage endCursor id databaseId login name slug nameWithOwner number "
    "title url sshUrl state description owner organization repository defaultBranchRef viewerPermission "
    "hasIssuesEnabled hasWikiEnabled project column fieldValueByName optionId fields enumValues inputFields "
    "limit remaining resetAt";

/* The queries that start outside. `search` is not among them, since its text could name any repository. */
static const char outer_roots[] = "viewer rateLimit __type __typename";

/* The inputs of GitHub's schema that are ids, and whose names do not end like one. */
static const char id_names[] = "id ids inReplyTo reviewers allowedActors";

/* The ends of the inputs' names that pick an issue, an account or a team without an id. */
static const struct span picking_endings[] = {SPAN_INIT("IssueUrl"), SPAN_INIT("Login"), SPAN_INIT("Logins"),
                                              SPAN_INIT("Slugs")};

struct walk {
    struct span repository;
    struct github_ids *ids;
    struct arena *arena;
    struct graphql_visitor visitor;
    unsigned ties; /* the kinds that the current root's arguments have */
};

enum { TIE_OWNER = 1, TIE_NAME = 2, TIE_ID = 4 };

static bool is_among(struct span name, const char *words)
{
    for (struct span rest = span_view_string(words), word; span_next(&rest, ' ', &word);)
        if (span_equal(word, name))
            return true;
    return false;
}

static bool refuse(const struct walk *walk, struct span name, const char *fault, struct error *error)
{
    return error_set(error, NULL, "the field %.*s %s %.*s", SPAN_ARG(span_first(name, MAX_QUOTED_BYTES)), fault,
                     SPAN_ARG(walk->repository));
}

static bool check_name(void *context, struct span name, struct span value, struct error *error)
{
    struct walk *walk = context;
    struct span owner, repository;
    span_split(walk->repository, '/', &owner, &repository);
    unsigned tie = span_equal(name, SPAN("owner")) ? TIE_OWNER : span_equal(name, SPAN("name")) ? TIE_NAME : 0;
    walk->ties |= tie;
    return !tie || span_equal_nocase(value, tie == TIE_OWNER ? owner : repository) ||
           refuse(walk, SPAN("repository"), "names another one than", error);
}

static bool names_id(struct span name)
{
    return is_among(name, id_names) || span_ends_with(name, SPAN("Ids")) ||
           (span_ends_with(name, SPAN("Id")) && !span_equal(name, SPAN("clientMutationId")));
}

static bool check_id(void *context, struct span name, struct span value, struct error *error)
{
    struct walk *walk = context;
    if (span_equal(name, SPAN("repositoryNameWithOwner")))
        return span_equal_nocase(value, walk->repository) || refuse(walk, name, "names another one than", error);
    for (size_t i = 0; i < COUNT(picking_endings); i++)
        if (span_ends_with(name, picking_endings[i]))
            return refuse(walk, name, "cannot be tied to", error);
    if (!names_id(name))
        return true;
    walk->ties |= TIE_ID;
    return github_ids_check(walk->ids, value, walk->repository, walk->arena, error);
}

/* A fragment is visited once in each zone. */
static bool check_set(const struct walk *walk, struct graphql_set *set, enum zone zone, size_t depth,
                      struct error *error)
{
    if (!set || set->marks & zone)
        return true;
    if (depth > GRAPHQL_MAX_DEPTH)
        return error_set(error, NULL, "the GraphQL document is nested more than %d levels deep", GRAPHQL_MAX_DEPTH);
    set->marks |= zone;
    for (size_t i = 0; i < set->count; i++) {
        const struct graphql_selection *field = &set->items[i];
        /* With arguments, `repository` and `project` pick any of an owner's. */
        bool picks = field->arguments.len && is_among(field->name, "repository project");
        if (zone == OUTSIDE && field->name.len && (picks || !is_among(field->name, outer_fields)))
            return refuse(walk, field->name, "reads outside", error);
        bool stays = !field->name.len || (field->below && is_among(field->name, inner_links));
        if (!check_set(walk, field->below, stays ? zone : OUTSIDE, depth + 1, error))
            return false;
    }
    return true;
}

static bool check_root(struct walk *walk, const struct graphql_root *root, struct error *error)
{
    const struct graphql_selection *field = root->field;
    bool is_query = span_equal(root->operation, SPAN("query"));
    if (is_query && is_among(field->name, outer_roots))
        return check_set(walk, field->below, OUTSIDE, 0, error);
    if (is_query && !is_among(field->name, "repository node nodes"))
        return refuse(walk, field->name, "cannot be tied to", error);

    bool is_by_name = is_query && span_equal(field->name, SPAN("repository"));
    walk->ties = 0;
    walk->visitor.visit = is_by_name ? check_name : check_id;
    if (!graphql_arguments_visit(field->arguments, &walk->visitor, error))
        return false;
    if (walk->ties != (is_by_name ? TIE_OWNER | TIE_NAME : TIE_ID))
        return refuse(walk, field->name, "cannot be tied to", error);
    return check_set(walk, field->below, INSIDE, 0, error);
}

bool github_check(struct span repository, const struct graphql_roots *roots, struct span variables,
                  struct github_ids *ids, struct arena *arena, struct error *error)
{
    struct walk walk = {repository, ids, arena, .visitor = {.context = &walk, .variables = variables}};
    for (size_t i = 0; i < roots->count; i++)
        if (!check_root(&walk, &roots->items[i], error))
            return false;
    return true;
}
