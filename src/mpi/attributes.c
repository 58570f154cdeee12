/* Keyvals and attributes of windows. The host makes each key, so that it differs from its other keys. */
#include "attributes.h"
#include "handlers.h"

#include <utlist.h>

struct keyval {
    int key;
    atomic_bool freed;  /* by the program */
    int64_t references; /* its attributes, and the program until it frees the key */
    MPI_Win_delete_attr_function *c;
    fortran_delete_function *fortran;
    host_delete_proxy *proxy; /* through which MPICH's other bindings have `c` called */
    void *state;
    struct keyval *next;
};

struct attribute {
    struct keyval *keyval;
    void *value;
    enum language language;
    bool deleting; /* `deleter` is in its callback */
    pthread_t deleter;
    struct attribute *next;
};

static struct keyval *keyvals;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* never held across a callback */
static pthread_cond_t callback_over = PTHREAD_COND_INITIALIZER;

static int keyval_create(struct keyval model, int *key)
{
    host_bind();
    /* The host never has an attribute of this key, but may insist on callbacks. */
    TRY(host.Win_create_keyval((MPI_Win_copy_attr_function *)(void (*)(void))abort,
                               (MPI_Win_delete_attr_function *)(void (*)(void))abort, key, NULL));
    struct keyval *keyval = malloc(sizeof *keyval);
    if (!keyval) {
        host.Win_free_keyval(key);
        return error_raise_without_object("MPI_Win_create_keyval", error_unless_allocated(keyval));
    }
    *keyval = model;
    keyval->key = *key;
    keyval->references = 1;
    pthread_mutex_lock(&lock);
    LL_PREPEND(keyvals, keyval);
    pthread_mutex_unlock(&lock);
    return MPI_SUCCESS;
}

/* Finds a key and takes a reference. A freed key lives on for the attributes that it has. */
static int keyval_acquire(int key, struct keyval **found)
{
    struct keyval *keyval = NULL;
    pthread_mutex_lock(&lock);
    LL_SEARCH_SCALAR(keyvals, keyval, key, key);
    if (keyval) keyval->references++;
    pthread_mutex_unlock(&lock);
    *found = keyval;
    return keyval ? MPI_SUCCESS : FAIL(MPI_ERR_KEYVAL, "%d is no key from MPI_Win_create_keyval", key);
}

static void keyval_release(struct keyval *keyval, int references)
{
    pthread_mutex_lock(&lock);
    keyval->references -= references;
    assert(keyval->references >= 0);
    bool last = keyval->references == 0;
    if (last) LL_DELETE(keyvals, keyval);
    pthread_mutex_unlock(&lock);
    if (!last) return;
    host.Win_free_keyval(&keyval->key);
    free(keyval);
}

/* Windows are never duplicated, so no copy callback is ever called. */
EXPORT(int, Win_create_keyval,
       (MPI_Win_copy_attr_function * copy, MPI_Win_delete_attr_function *function, int *key, void *state))
{
    (void)copy;
    return keyval_create((struct keyval){.c = function, .state = state}, key);
}

int attributes_create_fortran_key(fortran_delete_function *function, MPI_Aint state, int *key)
{
    return keyval_create((struct keyval){.fortran = function, .state = (void *)state}, key);
}

static int free_keyval(int *key)
{
    struct keyval *keyval = NULL;
    TRY(error_unless_given(key, "win_keyval"));
    TRY(keyval_acquire(*key, &keyval));
    bool again = atomic_exchange(&keyval->freed, true);
    keyval_release(keyval, again ? 1 : 2);
    if (again) return FAIL(MPI_ERR_KEYVAL, "key %d is freed already", *key);
    *key = MPI_KEYVAL_INVALID;
    return MPI_SUCCESS;
}

EXPORT(int, Win_free_keyval, (int *key))
{
    return error_raise_without_object("MPI_Win_free_keyval", free_keyval(key));
}

/* C sees the address of an integer that Fortran stored. */
static void *value_for(struct attribute *attribute, enum language language)
{
    bool boxed = language == LANGUAGE_C && attribute->language == LANGUAGE_FORTRAN;
    return boxed ? (void *)&attribute->value : attribute->value;
}

static int call_delete(MPI_Win win, struct attribute *attribute)
{
    const struct keyval *keyval = attribute->keyval;
    int code = MPI_SUCCESS;
    int number = window_number(win);
    int key = keyval->key;
    MPI_Aint value = (MPI_Aint)attribute->value;
    MPI_Aint state = (MPI_Aint)keyval->state;
    int64_t wide = MPI_SUCCESS;
    if (keyval->fortran)
        keyval->fortran(&(int64_t){number}, &(int64_t){key}, &value, &state, &wide), code = (int)wide;
    else if (keyval->c && keyval->proxy)
        code = keyval->proxy((void (*)(void))keyval->c, number, key, (int)attribute->language,
                             attribute->value, keyval->state);
    else if (keyval->c)
        code = keyval->c(win, key, value_for(attribute, LANGUAGE_C), keyval->state);
    return code == MPI_SUCCESS ? code : FAIL(code, "the delete callback of key %d returned %d", key, code);
}

/* The caller holds the lock. */
static struct attribute *attribute_find(const struct window *window, const struct keyval *keyval)
{
    struct attribute *attribute = NULL;
    LL_SEARCH_SCALAR(window->attributes, attribute, keyval, keyval);
    return attribute;
}

/* Runs the callback of an attribute and unlinks it, unless that fails. The caller holds the lock, which is
 * let go during the callback; readers still find the old value then. */
static int attribute_unlink(struct window *window, struct attribute *attribute)
{
    attribute->deleting = true;
    attribute->deleter = pthread_self();
    pthread_mutex_unlock(&lock);
    int code = call_delete(window->handle, attribute);
    pthread_mutex_lock(&lock);
    attribute->deleting = false;
    pthread_cond_broadcast(&callback_over);
    if (code == MPI_SUCCESS) LL_DELETE(window->attributes, attribute);
    return code;
}

/* Deletes the attribute of a key and puts `successor`, if any, in its place, in one step as threads see it.
 * A callback that changes its own attribute changes nothing: the call that it came from has the last word. */
static int attribute_replace(struct window *window, struct keyval *keyval, const struct attribute *successor)
{
    struct attribute *added = successor ? malloc(sizeof *added) : NULL;
    if (successor) TRY(error_unless_allocated(added));
    pthread_mutex_lock(&lock);
    struct attribute *old = NULL;
    while ((old = attribute_find(window, keyval)) && old->deleting &&
           !pthread_equal(old->deleter, pthread_self()))
        pthread_cond_wait(&callback_over, &lock);
    bool nested = old && old->deleting;
    int code = old && !nested ? attribute_unlink(window, old) : MPI_SUCCESS;
    bool replaced = !nested && code == MPI_SUCCESS;
    if (replaced && added) {
        *added = *successor;
        LL_PREPEND(window->attributes, added);
    }
    if (replaced) keyval->references += (added != NULL) - (old != NULL); /* the caller has one too */
    pthread_mutex_unlock(&lock);
    free(replaced ? old : added);
    return code;
}

static int change_attr(struct window *window, int key, struct attribute *successor)
{
    struct keyval *keyval = NULL;
    TRY(keyval_acquire(key, &keyval));
    if (successor) successor->keyval = keyval;
    int code = attribute_replace(window, keyval, successor);
    keyval_release(keyval, 1);
    return code;
}

int attributes_delete_all(struct window *window)
{
    while (window->attributes) {
        if (window->attributes->deleting)
            return FAIL(MPI_ERR_WIN, "a delete callback of the window's is still running");
        TRY(change_attr(window, window->attributes->keyval->key, NULL));
    }
    return MPI_SUCCESS;
}

/* C gets the address of a predefined attribute and Fortran its value, but both get the base itself. */
static bool get_predefined(struct window *window, int key, void *value, enum language language)
{
    const struct {
        int key;
        void *c;
        MPI_Aint fortran;
    } all[] = {
        {MPI_WIN_BASE, window->attribute.base, (MPI_Aint)window->attribute.base},
        {MPI_WIN_SIZE, &window->attribute.size, window->attribute.size},
        {MPI_WIN_DISP_UNIT, &window->attribute.unit, window->unit},
        {MPI_WIN_CREATE_FLAVOR, &window->attribute.flavour, window->attribute.flavour},
        {MPI_WIN_MODEL, &window->attribute.model, window->attribute.model},
    };
    for (size_t i = 0; i < LENGTH(all); i++) {
#ifdef SHIM_MPICH
        if (key == all[i].key + 1)
            key--, language = LANGUAGE_FORTRAN; /* its Fortran keys are the next ones */
#endif
        if (key != all[i].key) continue;
        memcpy(value, language == LANGUAGE_C ? (const void *)&all[i].c : &all[i].fortran, sizeof(void *));
        return true;
    }
    return false;
}

static int get_attr(struct window *window, int key, void *value, int *found, enum language language)
{
    if (!value || !found) return FAIL(MPI_ERR_ARG, "an output argument is NULL");
    *found = get_predefined(window, key, value, language);
    if (*found) return MPI_SUCCESS;
    struct keyval *keyval = NULL;
    TRY(keyval_acquire(key, &keyval));
    pthread_mutex_lock(&lock);
    struct attribute *attribute = attribute_find(window, keyval);
    *found = attribute != NULL;
    if (attribute) memcpy(value, &(void *){value_for(attribute, language)}, sizeof(void *));
    pthread_mutex_unlock(&lock);
    keyval_release(keyval, 1);
    return MPI_SUCCESS;
}

int attributes_set(MPI_Win win, int key, void *value, enum language language)
{
    WINDOW_BODY("MPI_Win_set_attr",
                change_attr(window, key, &(struct attribute){.value = value, .language = language}));
}

int attributes_get(MPI_Win win, int key, void *value, int *found, enum language language)
{
    WINDOW_BODY("MPI_Win_get_attr", get_attr(window, key, value, found, language));
}

WINDOW_CALL(Win_set_attr, (MPI_Win win, int key, void *value),
            change_attr(window, key, &(struct attribute){.value = value}))
WINDOW_CALL(Win_get_attr, (MPI_Win win, int key, void *value, int *found),
            get_attr(window, key, value, found, LANGUAGE_C))
WINDOW_CALL(Win_delete_attr, (MPI_Win win, int key), change_attr(window, key, NULL))

#ifdef SHIM_MPICH
/* MPICH's Fortran and C++ bindings make a key in C and then say how to call its callbacks. */
VISIBLE void MPII_Keyval_set_proxy(int key, void (*copy)(void), host_delete_proxy *proxy)
{
    struct keyval *keyval = NULL;
    host_bind();
    if (keyval_acquire(key, &keyval) != MPI_SUCCESS) {
        host.MPII_Keyval_set_proxy(key, copy, proxy);
        return;
    }
    keyval->proxy = proxy;
    keyval_release(keyval, 1);
}
#endif
