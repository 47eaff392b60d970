#include "sandbox/warden/state/conversation.h"

#include <ctype.h>
#include <stdio.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "sandbox/warden/state/document.h"

enum { HEAD_LINES = 20 };

static void close_stream(FILE **stream)
{
    if (*stream)
        fclose(*stream);
}

const char *conversation_id(const char *path)
{
    size_t length = strlen(path), wanted = ID_LENGTH + strlen(".jsonl");
    return length > wanted ? path + length - wanted : path;
}

bool conversations_are_mixed(const struct item *item)
{
    return json_first(item->spec, "places") != NULL;
}

/* Every member counts: of two with one name, an agent may take either. */
static void find_folders(const cJSON *object, int levels, struct strings *folders)
{
    for (const cJSON *member = cJSON_IsObject(object) ? object->child : NULL; member;
         member = member->next) {
        if (str_eq(member->string, "cwd") && cJSON_IsString(member))
            vec_push(folders, strf("%s", member->valuestring));
        else if (levels)
            find_folders(member, levels - 1, folders);
    }
}

/* The agents name a project's folder after the letters and digits of its path, so ~/a-b and ~/a/b
 * share one. A path that differs in those is this project's own, from before it was moved. */
static bool shares_a_name(const char *a, const char *b)
{
    for (;; a++, b++) {
        while (*a && !isalnum((unsigned char)*a))
            a++;
        while (*b && !isalnum((unsigned char)*b))
            b++;
        if (*a != *b || !*a)
            return *a == *b;
    }
}

enum owner conversation_owner(const struct item *item, const char *path, const char *name)
{
    ARENA_SCOPE;
    bool mixed = conversations_are_mixed(item);
    if (!str_ends(name, ".jsonl"))
        return mixed ? OWNER_ANOTHER : OWNER_THIS_PROJECT;
    int fd = open_exact(AT_FDCWD, path, O_RDONLY | O_NONBLOCK, 0);
    CLEANUP(close_stream) FILE *stream = fd < 0 ? NULL : fdopen(fd, "r");
    AUTO_FREE char *line = NULL;
    size_t room = 0;
    ssize_t size = 0;
    struct strings folders = {0};
    for (int i = 0;
         stream && !folders.count && i < HEAD_LINES && (size = getline(&line, &room, stream)) > 0;
         i++) {
        AUTO_JSON cJSON *json = json_parse_lossless(line, (size_t)size, name);
        find_folders(json, 1, &folders);
    }
    if (!folders.count)
        return !mixed ? OWNER_THIS_PROJECT : size > 0 ? OWNER_ANOTHER : OWNER_NOT_YET_KNOWN;
    const struct job *job = item->job;
    bool another = mixed;
    vec_each (project, &job->projects)
        another = another || shares_a_name(folders.at[0], *project);
    return in_workspace(job, folders.at[0]) || !another ? OWNER_THIS_PROJECT : OWNER_ANOTHER;
}

static bool line_stays_here(const struct item *item, const char *line, size_t size, bool first)
{
    ARENA_SCOPE;
    AUTO_JSON cJSON *json = json_parse_lossless(line, size, "");
    struct strings places = json_strings(item->spec, "places"), folders = {0};
    bool places_it = first;
    for (const cJSON *member = cJSON_IsObject(json) ? json->child : NULL; member;
         member = member->next) {
        const char *inner = json_string(member, "type");
        places_it = places_it || (inner && strings_has(&places, inner)) ||
                    (cJSON_IsString(member) && strings_has(&places, member->valuestring));
    }
    if (places_it)
        find_folders(json, 2, &folders);
    vec_each (folder, &folders)
        if (!in_workspace(item->job, *folder))
            return false;
    return json && (!first || folders.count);
}

int conversation_copy(const struct item *item, int in, off_t offset, int out)
{
    CLEANUP(close_stream) FILE *stream = fdopen(dup(in), "r");
    AUTO_FREE char *line = NULL;
    size_t room = 0;
    /* A kill or a full disk may have left the start of a line, which is checked as a whole. */
    size_t had = 0;
    for (char byte = 0; offset && pread(in, &byte, 1, offset - 1) == 1 && byte != '\n'; offset--)
        had++;
    if (!stream || fseeko(stream, offset, SEEK_SET) < 0)
        return fail_errno("cannot read it");
    for (ssize_t size; (size = getline(&line, &room, stream)) > 0 && line[size - 1] == '\n';
         offset += size, had = 0) {
        if ((size_t)size < had || !line_stays_here(item, line, (size_t)size, offset == 0))
            return fail("it was not held in this workspace's folder");
        if (write_all(out, line + had, (size_t)size - had) < 0)
            return fail_errno("cannot write it");
    }
    return offset ? 0 : fail("its first line is not complete");
}
