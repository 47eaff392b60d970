#include "policy/base/path.h"

#include "policy/base/text.h"

char *path_join(const char *folder, const char *name)
{
    if (name[0] == '/')
        return str_slice(name, strlen(name));
    return strf("%s%s%s", folder, !*name || str_ends(folder, "/") ? "" : "/", name);
}

char *path_clean(const char *path)
{
    char *clean = arena_alloc(strlen(path) + 2);
    size_t used = 0;
    while (*(path += strspn(path, "/"))) {
        size_t length = strcspn(path, "/");
        if (length == 2 && path[0] == '.' && path[1] == '.') {
            while (used && clean[--used] != '/')
                continue;
        } else if (length != 1 || path[0] != '.') {
            clean[used++] = '/';
            memcpy(clean + used, path, length);
            used += length;
        }
        path += length;
    }
    if (!used)
        clean[used++] = '/';
    clean[used] = '\0';
    return clean;
}

char *path_parent(const char *path)
{
    const char *slash = strrchr(path, '/');
    if (!slash)
        return str_slice(".", 1);
    return str_slice(path, slash == path ? 1 : (size_t)(slash - path));
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *path_within(const char *path, const char *folder)
{
    size_t same = 0;
    while (folder[same] && folder[same] == path[same])
        same++;
    const char *rest = path + same;
    if (folder[same])
        return NULL;
    return !*rest || str_eq(folder, "/") ? rest : *rest == '/' ? rest + 1 : NULL;
}

bool path_within_any(const char *path, const struct strings *folders)
{
    vec_each (folder, folders)
        if (path_within(path, *folder))
            return true;
    return false;
}

int path_compare(const char *a, const char *b)
{
    for (; *a && *a == *b; a++, b++)
        continue;
    int left = *a == '/' ? 1 : *a ? (unsigned char)*a + 1 : 0;
    int right = *b == '/' ? 1 : *b ? (unsigned char)*b + 1 : 0;
    return left - right;
}

static int compare_paths(const void *a, const void *b)
{
    return path_compare(*(const char *const *)a, *(const char *const *)b);
}

void paths_sort(struct strings *paths)
{
    vec_sort(paths, compare_paths);
}

const char *path_as_pattern(const char *path)
{
    struct buffer pattern = {0};
    for (; *path; path++)
        buffer_addf(&pattern, "%s%c", strchr("\\*?[]{},", *path) ? "\\" : "", *path);
    return buffer_text(&pattern);
}
