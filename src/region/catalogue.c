/* Keeps a catalogue in order, and searches it. */
#include "region/catalogue.h"

static uint16_t number_at(const catalogue *self, int place)
{
    return atomic_load_explicit(&self->order[place], memory_order_acquire) % CATALOGUE_ENTRIES;
}

/* How many regions start at or below an address. */
static int count_up_to(const catalogue *self, int64_t address)
{
    int first = 0, end = (int)min64(self->attached, CATALOGUE_ENTRIES);
    while (first < end) {
        int middle = (first + end) / 2;
        if (self->entries[number_at(self, middle)].low <= address)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

/* Moves a number to another place in the order, and those in between up or down by one. */
static void move(catalogue *self, int from, int to)
{
    uint16_t moved = number_at(self, from);
    for (int step = from < to ? 1 : -1; from != to; from += step)
        atomic_store_explicit(&self->order[from], number_at(self, from + step), memory_order_release);
    atomic_store_explicit(&self->order[to], moved, memory_order_release);
}

bool catalogue_add(catalogue *self, int64_t low, int64_t bytes, int64_t offset)
{
    int count = self->attached;
    if (count == CATALOGUE_ENTRIES) return false;
    if (count == self->begun) {
        self->entries[count].generation = 0;
        self->entries[count].copiers = 0;
        self->order[self->begun++] = (uint16_t)count;
    }
    catalogue_entry *entry = &self->entries[number_at(self, count)];
    assert(entry->generation % 2 == 0);
    entry->low = low;
    entry->bytes = bytes;
    entry->offset = offset;
    entry->generation++;
    move(self, count, count_up_to(self, low));
    self->attached++;
    return true;
}

const catalogue_entry *catalogue_remove(catalogue *self, int64_t low)
{
    int place = count_up_to(self, low) - 1;
    assert(place >= 0 && self->entries[number_at(self, place)].low == low);
    catalogue_entry *entry = &self->entries[number_at(self, place)];
    entry->generation++;
    move(self, place, self->attached - 1);
    self->attached--;
    return entry;
}

int catalogue_find(const catalogue *self, int64_t address)
{
    int count = count_up_to(self, address);
    return count ? number_at(self, count - 1) : -1;
}

/* A copier counts itself and then reads the generation, and a detach changes that and then reads the count.
 * So at least one sees the other. */
catalogue_entry *catalogue_hold(catalogue *self, int64_t address, int64_t bytes)
{
    int number = catalogue_find(self, address);
    if (number < 0) return NULL;
    catalogue_entry *entry = &self->entries[number];
    entry->copiers++;
    uint64_t generation = entry->generation;
    if (generation % 2 && catalogue_holds(entry, generation, address, bytes)) return entry;
    catalogue_release(entry);
    return NULL;
}
