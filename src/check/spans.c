/* Flattens layouts into blocks, and keeps spans in a treap whose nodes know the highest end below them. */
#include "check/spans.h"

enum { BLOCKS_MAX = 1 << 20 };

void blocks_add(blocks *all, int64_t low, int64_t high)
{
    if (all->count && all->list[all->count - 1].high == low) {
        all->list[all->count - 1].high = high;
        return;
    }
    if (all->count == all->room) {
        all->room = all->room ? 4 * all->room : 1;
        all->list = check_got(reallocarray(all->list, (size_t)all->room, sizeof *all->list));
    }
    all->list[all->count++] = (block){low, high};
}

static int by_start(const void *left, const void *right)
{
    const block *a = left, *b = right;
    return (a->low > b->low) - (a->low < b->low);
}

static void normalise(blocks *all, block *twice)
{
    int64_t kept = 0, sorted = 1;
    while (sorted < all->count && all->list[sorted - 1].high < all->list[sorted].low) sorted++;
    if (sorted >= all->count) return;
    qsort(all->list, (size_t)all->count, sizeof *all->list, by_start);
    for (const block *each = all->list + 1; each < all->list + all->count; each++) {
        block *last = &all->list[kept];
        if (twice && block_meets(*last, *each)) *twice = block_common(*last, *each);
        if (each->low <= last->high)
            last->high = max64(last->high, each->high);
        else
            all->list[++kept] = *each;
    }
    all->count = kept + 1;
}

blocks blocks_of(const side *memory, int64_t bytes, block *twice)
{
    blocks all = {0};
    walker walk;
    side_walk(memory, 0, bytes, &walk);
    while (bytes > 0) {
        walk_run run = walk_next(&walk, bytes);
        bytes -= run.count * run.length;
        if (all.count + run.count > BLOCKS_MAX) {
            free(all.list);
            return (blocks){0};
        }
        for (int64_t i = 0; i < run.count; i++) {
            int64_t low = (intptr_t)run.address + i * run.stride;
            blocks_add(&all, low, low + run.length);
        }
    }
    normalise(&all, twice);
    return all;
}

block blocks_first_in(const blocks *all, block range)
{
    int64_t low = 0;
    for (int64_t high = all->count; low < high;) {
        int64_t middle = (low + high) / 2;
        if (all->list[middle].high <= range.low)
            low = middle + 1;
        else
            high = middle;
    }
    return low < all->count ? block_common(all->list[low], range) : (block){0};
}

/* The tree */

static bool comes_after(block range, uint64_t tag, const span *other)
{
    if (range.low != other->range.low) return range.low > other->range.low;
    return range.high != other->range.high ? range.high > other->range.high : tag > other->tag;
}

static uint64_t priority(const span *item)
{
    return hash_mix(0, (uintptr_t)item);
}

static span *renew(span *item)
{
    item->highest = item->range.high;
    for (int i = 0; i < 2; i++)
        if (item->children[i]) item->highest = max64(item->highest, item->children[i]->highest);
    return item;
}

void spans_add(span **tree, span *item)
{
    span *top = *tree;
    if (!top) {
        item->children[0] = item->children[1] = NULL;
        *tree = renew(item);
        return;
    }
    bool way = comes_after(item->range, item->tag, top);
    spans_add(&top->children[way], item);
    if (top->children[way] == item && priority(item) > priority(top)) {
        top->children[way] = item->children[!way];
        item->children[!way] = renew(top);
        *tree = item;
    }
    renew(*tree);
}

static span *merge(span *left, span *right)
{
    if (!left || !right) return left ? left : right;
    if (priority(left) > priority(right)) {
        left->children[1] = merge(left->children[1], right);
        return renew(left);
    }
    right->children[0] = merge(left, right->children[0]);
    return renew(right);
}

void spans_remove(span **tree, const span *item)
{
    span *top = *tree;
    if (top == item) {
        *tree = merge(top->children[0], top->children[1]);
        return;
    }
    spans_remove(&top->children[comes_after(item->range, item->tag, top)], item);
    renew(top);
}

span *spans_find(span *tree, block range, uint64_t tag)
{
    while (tree && (tree->range.low != range.low || tree->range.high != range.high || tree->tag != tag))
        tree = tree->children[comes_after(range, tag, tree)];
    return tree;
}

void spans_visit(span *tree, block range, void (*visit)(span *item, void *argument), void *argument)
{
    for (; tree && tree->highest > range.low; tree = tree->children[1]) {
        spans_visit(tree->children[0], range, visit, argument);
        if (tree->range.low >= range.high) return;
        if (tree->range.high > range.low) visit(tree, argument);
    }
}

span *spans_any(span *tree, block range)
{
    while (tree && !block_meets(tree->range, range))
        tree = tree->children[!tree->children[0] || tree->children[0]->highest <= range.low];
    return tree;
}
