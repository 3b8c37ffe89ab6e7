#include "python/internals.h"

#include "os/greenlet_set.h"
#include "python/tasks/greenlets.h"
#include "python/tasks/sqlalchemy_bridge.h"

#if LF_PYTHON >= 9
#include <internal/pycore_gc.h>
#endif

#define RELEASE(major, minor, micro) ((major)*1000000L + (minor)*1000L + (micro))

/* Earlier ones cut a switched-out greenlet's chain of frames from Python 3.12. */
#define OLDEST (LF_PYTHON >= 12 ? RELEASE(3, 0, 3) : RELEASE(2, 0, 2))
#define TOO_NEW RELEASE(3, 6, 0)

static newfunc original_new;
static allocfunc original_alloc;
static destructor original_dealloc;
static PyObject *(*get_current)(void);
static atomic_bool points_back;
static atomic_flag claimed = ATOMIC_FLAG_INIT;

static char note_text[256];
static const char *_Atomic note;

bool lf_py_greenlets_point_back(void) {
    return points_back;
}

const char *lf_py_greenlets_note(void) {
    return note;
}

/* Only its address; or 0. */
static lf_address current_greenlet(void) {
    PyObject *current = get_current();
    Py_XDECREF(current);
    PyErr_Clear();
    return (lf_address)current;
}

/* Records the greenlet that is about to make another. Returns whether the new one is a task. */
static bool record_maker(void) {
    int saved_errno = errno;
    bool is_bridge = lf_py_bridge_is_caller();
    lf_address maker = is_bridge || !lf_greenlet_set_knows_thread() ? current_greenlet() : 0;
    if (maker && !is_bridge) {
        /* A thread's main greenlet passes through no hook, but it makes the first other one. */
        lf_greenlet_set_add(maker, true);
    } else if (maker && lf_py_bridge_record_driver(maker)) {
        lf_greenlet_set_remove(maker); /* its time is that of the loop's tasks */
    }
    errno = saved_errno;
    return !is_bridge;
}

static PyObject *add(PyObject *greenlet) {
    if (greenlet) {
        int saved_errno = errno;
        lf_greenlet_set_add((lf_address)greenlet, true);
        errno = saved_errno;
    }
    return greenlet;
}

/* The library's C API makes a plain greenlet without `tp_new`... */
static PyObject *on_alloc(PyTypeObject *type, Py_ssize_t items) {
    return record_maker() ? add(original_alloc(type, items)) : original_alloc(type, items);
}

/* ...and a subclass may have a `tp_alloc` of its own. */
static PyObject *on_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    bool adds = type->tp_alloc != on_alloc && record_maker();
    PyObject *greenlet = original_new(type, arguments, keywords);
    return adds ? add(greenlet) : greenlet;
}

static void on_dealloc(PyObject *greenlet) {
    lf_greenlet_set_remove((lf_address)greenlet);
    original_dealloc(greenlet);
}

/* A subclass has copies of its base's slots. */
static void hook(PyTypeObject *type) {
    type->tp_new = type->tp_new == original_new ? on_new : type->tp_new;
    type->tp_dealloc = type->tp_dealloc == original_dealloc ? on_dealloc : type->tp_dealloc;
    PyObject *subclasses =
        PyObject_CallMethod((PyObject *)&PyType_Type, "__subclasses__", "O", type);
    for (Py_ssize_t i = 0; subclasses && i < PyList_GET_SIZE(subclasses); i++) {
        hook((PyTypeObject *)PyList_GET_ITEM(subclasses, i));
    }
    Py_XDECREF(subclasses);
}

static int add_if_greenlet(PyObject *object, void *type) {
    if (PyObject_TypeCheck(object, (PyTypeObject *)type)) {
        lf_greenlet_set_add((lf_address)object, false);
    }
    return 1;
}

#if LF_PYTHON >= 12
static void add_existing(PyTypeObject *type) {
    PyUnstable_GC_VisitObjects(add_if_greenlet, type);
}
#else
/* gc.get_objects() would copy the whole heap into a list, and leave out what is frozen. */
static void add_existing(PyTypeObject *type) {
    struct _gc_runtime_state *gc = lf_py_collector();
    for (int i = 0; i <= NUM_GENERATIONS && lf_py_can_read(LF_PY_GC); i++) {
        PyGC_Head *head =
            i < NUM_GENERATIONS ? &gc->generations[i].head : &gc->permanent_generation.head;
        for (PyGC_Head *at = _PyGCHead_NEXT(head); at != head; at = _PyGCHead_NEXT(at)) {
            add_if_greenlet((PyObject *)(at + 1), type);
        }
    }
}
#endif

static long release_of(const char *version) {
    long release = 0;
    char *rest = (char *)version;
    for (int part = 0; part < 3; part++) {
        long number = strtol(rest, &rest, 10);
        if (number < 0 || number > 999 || (part < 2 && *rest++ != '.')) {
            return 0;
        }
        release = release * 1000 + number;
    }
    return release;
}

static void follow(PyObject *module, const char *version, bool has_run) {
    enum { TYPE_ENTRY = 0, GET_CURRENT_ENTRY = 4 };
    long release = release_of(version);
    PyObject *capsule = PyObject_GetAttrString(module, "_C_API");
    void **api = capsule ? PyCapsule_GetPointer(capsule, "greenlet._C_API") : NULL;
    Py_XDECREF(capsule);
    PyTypeObject *type = api && release >= OLDEST && release < TOO_NEW ? api[TYPE_ENTRY] : NULL;
    if (!type || type->tp_basicsize != sizeof(lf_greenlet_object)) {
        (void)snprintf(
            note_text, sizeof note_text,
            "Greenlets are not listed: liveflame knows the layout of greenlet %s to 3.5, "
            "and this is %.32s. The running one is still sampled with its thread.",
            LF_PYTHON >= 12 ? "3.0.3" : "2.0.2", version);
        note = note_text;
        return;
    }
    points_back = release >= RELEASE(3, 1, 1);
    memcpy(&get_current, &api[GET_CURRENT_ENTRY], sizeof get_current);
    original_new = type->tp_new;
    original_dealloc = type->tp_dealloc;
    original_alloc = type->tp_alloc;
    type->tp_alloc = on_alloc;
    hook(type);
    if (has_run) {
        add_existing(type);
    }
}

void lf_py_greenlets_follow(void *module, bool has_run) {
    if (atomic_flag_test_and_set(&claimed)) {
        return;
    }
    PyObject *version = PyObject_GetAttrString(module, "__version__");
    const char *text = version && PyUnicode_Check(version) ? PyUnicode_AsUTF8(version) : NULL;
    PyErr_Clear();
    follow(module, text ? text : "of no known version", has_run);
    Py_XDECREF(version);
    PyErr_Clear();
}
