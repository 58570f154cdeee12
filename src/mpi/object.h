/* The dynamic symbols of the objects that this process has loaded, and their references to them. */
#ifndef MPI_OBJECT_H
#define MPI_OBJECT_H

#include <link.h>
#include <stdbool.h>

typedef struct dl_phdr_info loaded_object;

/* Finds the program or library that `address` lies in, and returns whether there is one. */
bool object_at(const void *address, loaded_object *object);

bool object_holds(const loaded_object *object, const void *address);

/* The object's own definition of `name`, or NULL. */
void *object_definition(const loaded_object *object, const char *name);

/* The symbols of an object that has a SysV hash table, which alone tells their count. */
Elf64_Sym *object_symbols(const loaded_object *object, size_t *count);

const char *object_symbol_name(const loaded_object *object, const Elf64_Sym *symbol);

/* A place where the loader writes a symbol's address. */
struct reference {
    const loaded_object *object;
    const Elf64_Sym *symbol;
    const char *name;
    void *slot;
};

void object_each_reference(const loaded_object *object,
                           void (*visit)(const struct reference *, void *argument), void *argument);

/* Writes within one page of the object, even a read-only one. Does nothing if the system forbids that. */
void object_overwrite(const loaded_object *object, void *place, const void *value, size_t bytes);

#endif
