#include "policy/review/finding.h"

static const struct field finding_fields[] = {
    FIELD(finding, path, FIELD_PATH),
    FIELD(finding, what, FIELD_TEXT),
    FIELD(finding, change, FIELD_NUMBER),
    FIELD_NAMED("essence", finding, content, FIELD_NUMBER),
    FIELD_OF(finding, before, file_info_fields),
    FIELD(finding, after, FIELD_TEXT),
    FIELD(finding, aside, FIELD_PATH),
    FIELD(finding, started, FIELD_NUMBER),
    FIELD(finding, found, FIELD_NUMBER),
    {0},
};

const struct field ledger_fields[] = {
    FIELD(ledger, written, FIELD_NUMBER),
    FIELD_LIST_OF(ledger, findings, finding_fields),
    {0},
};
