/* Declares the keys that say where a secret is kept. */
#pragma once

#include "rules/keys.h"

extern const struct section source_section;

/* Parsers for a `struct secret_source`: of one line, of a document, and of a document from a command's bare words. */
MUST_USE bool key_parse_source(struct loader *loader, const struct node *value, void *field);
MUST_USE bool key_parse_document_source(struct loader *loader, const struct node *value, void *field);
MUST_USE bool key_parse_document_command(struct loader *loader, const struct node *value, void *field);

/* Has `list` end with those of `more` that it lacks. */
void secret_source_append(struct secret_source *list, const struct secret_source *more, struct arena *arena);
