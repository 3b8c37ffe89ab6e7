#include "python/internals.h"

#include "python/evaluator_symbols.h"

lf_address lf_py_evaluator_address(void) {
    return (lf_address)_PyEval_EvalFrameDefault;
}

bool lf_py_is_plumbing(lf_bytes symbol) {
    static const char *const parts[] = {
        "_PyEval_Eval",   "PyEval_Eval",        "_PyEval_Vector",   "_PyEvalFrame",  "_TAIL_CALL_",
        "ectorcall",      "ectorCall",          "PyObject_Call",    "MakeTpCall",    "FastCall",
        "fastcall",       "cfunction_call",     "PyCFunction_Call", "call_function", "do_call_core",
        "call_method",    "object_vacall",      "gen_send",         "_PyGen_Send",   "gen_iternext",
        "PyIter_Send",    "slot_tp_",           "type_call",        "wrap_",         "wrapper_call",
        "_PyFrame_Clear", "clear_thread_frame", "StackRef",         "run_eval_code", "run_mod",
    };
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        if (memmem(symbol.data, symbol.size, parts[i], strlen(parts[i]))) {
            return true;
        }
    }
    return false;
}
