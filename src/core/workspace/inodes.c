/*
 * Which names belong to one file, and its st_ino. All sandboxes share the mount's st_dev, and a
 * fork has its source's numbers, so each of a guest's filesystems gets a range of its own.
 */
#include "node.h"

/* Clear of the rest of the mount's numbers, and as a rule still exact in a double. */
#define FIRST_NUMBER ((uint64_t)1 << 52)
#define INODE_BITS 40
#define INODE_MASK (((uint64_t)1 << INODE_BITS) - 1)
#define RANGES_MAX 64
/* Further names of one file learn nothing from each other, or a guest could keep this busy. */
#define ALIASES_MAX 128
#define MIXER 0x9e3779b97f4a7c15

struct number_range {
    uint64_t device, high_bits, first;
};

static void *create_part(void *sandbox G_GNUC_UNUSED) {
    return g_array_new(FALSE, FALSE, sizeof(struct number_range));
}

static uint64_t true_number_of(struct sandbox *sandbox, const struct guest_stat *stat) {
    static const struct part_kind kind = {"inode ranges", create_part,
                                          (GDestroyNotify)g_array_unref};
    static uint64_t range_count;
    GArray *ranges = part_get(&sandbox->parts, &kind, sandbox);
    struct number_range wanted = {stat->device, stat->inode >> INODE_BITS, 0};
    for (guint i = 0;; i++) {
        if (i == ranges->len) {
            wanted.first = FIRST_NUMBER + (++range_count << INODE_BITS);
            g_array_append_val(ranges, wanted);
        }
        const struct number_range *range = &g_array_index(ranges, struct number_range, i);
        if (i == RANGES_MAX - 1) /* the last takes all that are left */
            return range->first +
                   ((stat->inode ^ stat->device * MIXER) * MIXER >> (64 - INODE_BITS));
        if (range->device == wanted.device && range->high_bits == wanted.high_bits)
            return range->first + (stat->inode & INODE_MASK);
    }
}

/* One that is shown before the guest has the file is made up, and stays while it is remembered. */
uint64_t node_number(struct ws_node *node) {
    if (!node->number)
        node->number = FIRST_NUMBER + node->id;
    return node->number;
}

/* Without a generation, a file that has gone may have left its number to another. */
bool node_is_alias(const struct ws_node *node, const struct ws_node *other) {
    bool is_held_open = other->opens && other->watch_epoch == other->workspace->watch_epoch;
    return node == other || (guest_stat_is_same_file(&node->stat, &other->stat) &&
                             (node->stat.mode & S_IFMT) == (other->stat.mode & S_IFMT) &&
                             (other->attached || is_held_open || other->stat.generation));
}

struct ws_node *node_find_inode(const struct workspace *workspace, const struct guest_stat *stat) {
    return g_hash_table_lookup(workspace->inodes,
                               GSIZE_TO_POINTER(true_number_of(workspace->sandbox, stat)));
}

bool node_is_found_by_inode(const struct ws_node *node) {
    return node->next_alias != node ||
           g_hash_table_lookup(node->workspace->inodes, GSIZE_TO_POINTER(node->true_number)) ==
               node;
}

void node_forget_inode(struct ws_node *node) {
    void *key = GSIZE_TO_POINTER(node->true_number);
    struct ws_node *before = node;
    while (before->next_alias != node)
        before = before->next_alias;
    before->next_alias = node->next_alias;
    if (before != node)
        g_hash_table_insert(node->workspace->inodes, key, before);
    else if (g_hash_table_lookup(node->workspace->inodes, key) == node)
        g_hash_table_remove(node->workspace->inodes, key);
    node->next_alias = node;
}

void node_take_inode(struct ws_node *node, const struct guest_stat *stat) {
    bool keeps_number = !node->true_number && node->number;
    if (node->true_number)
        node_forget_inode(node);
    node->true_number = true_number_of(ws_sandbox(node), stat);
    node->stat.device = stat->device;
    node->stat.inode = stat->inode;
    node->stat.generation = stat->generation;
    node->stat.birth = stat->birth;
    node->number = keeps_number ? node->number : node->true_number;
    struct ws_node *first = g_hash_table_lookup(node->workspace->inodes,
                                                GSIZE_TO_POINTER(node->true_number)),
                   *other = first;
    size_t count = 0;
    for (; other && (count == 0 || other != first); other = other->next_alias, count++) {
        if (!keeps_number && node_is_alias(node, other))
            node->number = other->number;
    }
    if (!first) {
        g_hash_table_insert(node->workspace->inodes, GSIZE_TO_POINTER(node->true_number), node);
    } else if (count < ALIASES_MAX) {
        node->next_alias = first->next_alias;
        first->next_alias = node;
    }
}

struct ws_node *node_find_name(struct ws_node *node) {
    struct ws_node *each = node;
    do {
        if (node_is_reachable(each, NULL) &&
            (each == node ||
             (!node->directory && node->stat.generation && node_is_alias(node, each))))
            return each;
    } while ((each = each->next_alias) != node);
    return NULL;
}
