#include "sandbox/warden/review/diff.h"

enum { CONTEXT = 2, INDENT_MAX = 8, TABLE_MAX = 4000000, SHOWN_MAX = 1000, LINE_SHOWN_MAX = 2000 };

struct line {
    const char *at;
    size_t size; /* with its newline */
    int sign;
    size_t number; /* in the old text */
};
struct lines VEC(struct line);

static struct lines split(const struct buffer *text)
{
    struct lines lines = {0};
    for (size_t at = 0, size; at < text->count; at += size) {
        const char *end = memchr(text->at + at, '\n', text->count - at);
        size = end ? (size_t)(end - text->at) + 1 - at : text->count - at;
        vec_push(&lines, (struct line){.at = text->at + at, .size = size});
    }
    return lines;
}

static bool same(const struct line *a, const struct line *b)
{
    return a->size == b->size && !memcmp(a->at, b->at, a->size);
}

/* For each pair of starts, the length of the longest common subsequence. Null if too large. */
static uint16_t *common_lengths(const struct line *old, size_t rows, const struct line *new,
                                size_t columns)
{
    size_t width = columns + 1;
    if ((rows + 1) * width > TABLE_MAX)
        return NULL;
    uint16_t *table = xcalloc((rows + 1) * width, sizeof *table);
    for (size_t i = rows; i--;) {
        for (size_t j = columns; j--;) {
            uint16_t *cell = &table[i * width + j];
            *cell = same(&old[i], &new[j])  ? cell[width + 1] + 1
                    : cell[width] > cell[1] ? cell[width]
                                            : cell[1];
        }
    }
    return table;
}

/* All lines of both, each with its sign. */
static struct lines edits(const struct lines *old, const struct lines *new)
{
    size_t head = 0, old_end = old->count, new_end = new->count;
    while (head < old_end && head < new_end && same(&old->at[head], &new->at[head]))
        head++;
    while (head < old_end && head < new_end && same(&old->at[old_end - 1], &new->at[new_end - 1]))
        old_end--, new_end--;
    size_t width = new_end - head + 1;
    AUTO_FREE uint16_t *table =
        head < old_end && head < new_end
            ? common_lengths(old->at + head, old_end - head, new->at + head, new_end - head)
            : NULL;

    struct lines all = {0};
    for (size_t i = 0, j = 0; i < old->count || j < new->count;) {
        int sign = i < head || (i >= old_end && j >= new_end) ? ' ' : i < old_end ? '-' : '+';
        if (table && i >= head && i < old_end && j < new_end) {
            const uint16_t *cell = &table[(i - head) * width + j - head];
            sign = same(&old->at[i], &new->at[j]) ? ' ' : cell[width] >= cell[1] ? '-' : '+';
        }
        const struct line *line = sign == '+' ? &new->at[j] : &old->at[i];
        vec_push(&all, (struct line){line->at, line->size, sign, i + 1});
        i += sign != '+';
        j += sign != '-';
    }
    return all;
}

static bool near_change(const struct lines *all, size_t index)
{
    for (size_t i = index > CONTEXT ? index - CONTEXT : 0; i <= index + CONTEXT && i < all->count;
         i++)
        if (all->at[i].sign != ' ')
            return true;
    return false;
}

/* Indentation stays legible. */
static const char *shown_line(const struct line *line, size_t size)
{
    size_t tabs = 0;
    while (tabs < size && tabs < INDENT_MAX && line->at[tabs] == '\t')
        tabs++;
    return strf("%c%*s%s", line->sign, (int)tabs * 4, "",
                text_inert_bytes(line->at + tabs, size - tabs));
}

struct strings diff_lines(const struct buffer *old, const struct buffer *new)
{
    struct lines old_lines = split(old), new_lines = split(new);
    struct lines all = edits(&old_lines, &new_lines);
    struct strings shown = {0};
    bool gap = false;
    for (size_t i = 0; i < all.count; i++) {
        const struct line *line = &all.at[i];
        if (!near_change(&all, i)) {
            gap = true;
            continue;
        }
        if (shown.count >= SHOWN_MAX) {
            vec_push(&shown, strf("! %zu more lines are not shown; read the file", all.count - i));
            break;
        }
        if (gap)
            vec_push(&shown, strf("@@ line %zu", line->number));
        gap = false;
        size_t size = line->size - (line->at[line->size - 1] == '\n');
        size_t cut = size > LINE_SHOWN_MAX ? size - LINE_SHOWN_MAX : 0;
        vec_push(&shown, shown_line(line, size - cut));
        if (cut)
            vec_push(&shown, strf("! the line goes on for %zu bytes; read the file", cut));
    }
    return shown;
}
