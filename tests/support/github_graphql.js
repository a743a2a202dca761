// Executes GraphQL against GitHub's published schema, over two made-up repositories. Each line of input is a request's
// body; each line of output holds its result and the writes that it made.
const {buildClientSchema, executeSync, getNullableType, isAbstractType, isEnumType, isListType, isNonNullType, parse,
       specifiedRules, validate} = require("graphql");
const schema = buildClientSchema(require(`${process.env.NODE_PATH}/@octokit/graphql-schema/schema.json`));

// GitHub lets fields of one name differ in type, and gh relies on that.
const rules = specifiedRules.filter(rule => rule.name !== "OverlappingFieldsCanBeMergedRule");

const nodes = new Map();
let writes;
function add(__typename, fields) {
    const node = {__typename, id: `${__typename}_${nodes.size}`, ...fields};
    nodes.set(node.id, node);
    return node;
}
const page = list => ({nodes: list, totalCount: list.length});
const user = add("User", {login: "alice"}), owner = add("Organization", {login: "acme"});

function addItem(kind, repository, fields) {
    const number = repository.items.length + 1, comments = [];
    const url = `${repository.url}/${kind === "Issue" ? "issues" : "pull"}/${number}`;
    const item = add(kind, {number, url, repository, state: "OPEN", author: user, headRepositoryOwner: owner,
                            headRepository: repository, said: comments, comments: () => page(comments), ...fields});
    repository.items.push(item);
    return item;
}

const repositories = ["app", "other"].map(name => {
    const items = [], byNumber = ({number}) => items[number - 1], labels = [];
    const repository = add("Repository", {
        name, owner, items, nameWithOwner: `acme/${name}`, url: `https://github.com/acme/${name}`,
        defaultBranchRef: {name: "main"}, viewerPermission: "WRITE", hasIssuesEnabled: true,
        issue: byNumber, pullRequest: byNumber, issueOrPullRequest: byNumber, labels: page(labels),
        issues: () => page(items.filter(item => item.__typename === "Issue")),
        pullRequests: ({headRefName}) => page(items.filter(
            item => item.__typename === "PullRequest" && (!headRefName || item.headRefName === headRefName)))});
    labels.push(add("Label", {name: "bug", repository}));
    addItem("Issue", repository, {title: `An issue of ${name}`});
    return repository;
});

const mutations = {
    createPullRequest: (repository, input) => ({pullRequest: addItem("PullRequest", repository, input)}),
    createIssue: (repository, input) => ({issue: addItem("Issue", repository, input)}),
    addComment(item, {body}) {
        item.said.push(add("IssueComment", {body, url: `${item.url}#comment`, author: user,
                                            repository: item.repository}));
        return {commentEdge: {node: item.said.at(-1)}};
    },
};

const root = {
    viewer: user,
    repository: ({name}) => repositories.find(repository => repository.name === name.toLowerCase()),
    node: ({id}) => nodes.get(id),
    nodes: ({ids}) => ids.map(id => nodes.get(id)),
};

function mutate(name, input) {
    const subject = nodes.get(input.repositoryId ?? input.subjectId ?? input.pullRequestId ?? input.issueId ?? input.id);
    writes.push([name, (subject.repository ?? subject).nameWithOwner]);
    return mutations[name]?.(subject, input) ?? {};
}

// What the made-up data leaves out is as empty as its type allows.
function blank(type) {
    const inner = getNullableType(type), scalars = {Int: 0, Boolean: false, DateTime: "2027-01-01T00:00:00Z"};
    if (isListType(inner)) return [];
    if (!isNonNullType(type)) return null;
    if (isEnumType(inner)) return inner.getValues()[0].value;
    if (isAbstractType(inner)) return {__typename: schema.getPossibleTypes(inner)[0].name};
    return inner.getFields ? {} : scalars[inner.name] ?? "";
}

function fieldResolver(source, args, _, {fieldName, parentType, returnType}) {
    if (parentType.name === "Mutation") return mutate(fieldName, args.input);
    const value = source[fieldName];
    return (typeof value === "function" ? value(args) : value) ?? blank(returnType);
}

require("readline").createInterface({input: process.stdin}).on("line", line => {
    const {query, variables} = JSON.parse(line);
    writes = [];
    const document = parse(query), errors = validate(schema, document, rules);
    const result = errors.length ? {errors}
        : executeSync({schema, document, variableValues: variables, rootValue: root, fieldResolver});
    console.log(JSON.stringify({result, writes}));
});
