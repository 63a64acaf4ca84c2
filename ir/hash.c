#include "ir/hash.h"

#include <string.h>

// Inlined, so that programs link nothing more than libmslgen.
#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t hash_bytes(const void *bytes, size_t length) { return XXH3_64bits(bytes, length); }

Digest digest_bytes(const void *bytes, size_t length) {
    XXH128_hash_t hash = XXH3_128bits(bytes, length);
    return (Digest){hash.low64, hash.high64};
}

Span span_of(const char *string) { return (Span){string, strlen(string)}; }

bool span_is(Span span, const char *string) {
    return strncmp(span.start, string, span.length) == 0 && string[span.length] == '\0';
}

typedef struct TableSlot {
    const char *key;
    uint32_t length, value;
} TableSlot;

static TableSlot *find_slot(const Table *table, Span key) {
    for (size_t at = hash_bytes(key.start, key.length);; at++) {
        TableSlot *slot = &table->slots[at & (table->capacity - 1)];
        if (!slot->key || (slot->length == key.length && !memcmp(slot->key, key.start, key.length)))
            return slot;
    }
}

uint32_t table_get(const Table *table, Span key) {
    return table->count ? find_slot(table, key)->value : 0;
}

uint32_t *table_slot(Arena *arena, Table *table, Span key) {
    if (2 * table->count >= table->capacity) {
        Table old = *table;
        table->capacity = old.capacity ? 2 * old.capacity : 16;
        table->slots = NEW(arena, TableSlot, table->capacity);
        for (size_t i = 0; i < old.capacity; i++)
            if (old.slots[i].key)
                *find_slot(table, (Span){old.slots[i].key, old.slots[i].length}) = old.slots[i];
    }
    TableSlot *slot = find_slot(table, key);
    if (!slot->key) {
        *slot = (TableSlot){key.start, (uint32_t)key.length, 0};
        table->count++;
    }
    return &slot->value;
}
