/* The dynamic symbols of the objects that this process has loaded, and their references to them. */
#pragma once

#include <link.h>
#include <stdbool.h>

typedef struct dl_phdr_info loaded_object;

/* Each finds a program or library, and returns whether there is one: by the loader's order, or by an address
 * that lies in it. */
bool object_numbered(int number, loaded_object *object);
bool object_at(const void *address, loaded_object *object);

/* Whether an address lies in the object. */
bool object_holds(const loaded_object *object, const void *address);

/* The object's own definition of `name`, or NULL. */
void *object_definition(const loaded_object *object, const char *name);

/* Whether the object names a library whose name holds that text among those that it needs. */
bool object_needs(const loaded_object *object, const char *library);

/* The symbols of an object, and their names. */
struct symbols {
    Elf64_Sym *list;
    const char *names;
    size_t count;
};
struct symbols object_symbols(const loaded_object *object);

/* A place where the loader writes a symbol's address. */
struct reference {
    const Elf64_Sym *symbol;
    const char *name;
    void *slot;
    struct symbols symbols; /* from here on, the position among the object's relocations */
    const Elf64_Rela *entries;
    size_t left, table;
};

/* Moves on to the object's next reference, or from one that is all zeros to its first. */
bool object_next_reference(const loaded_object *object, struct reference *reference);

/* Sends the object's calls of the function `name` to another. Returns whether it has any, and they now go
 * there. */
bool object_redirect(const loaded_object *object, const char *name, void (*function)(void));

/* Writes within one page of the object, even a read-only one. Does nothing if the system forbids that. */
void object_overwrite(const loaded_object *object, void *place, const void *value, size_t bytes);
