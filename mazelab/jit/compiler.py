"""numba's compiler without its repeated work, which is more than half of the first start."""

import gc
from types import SimpleNamespace
from typing import Any

from llvmlite.binding import Linkage
from numba import types
from numba.core import codegen, compiler

# Passes for features that no kernel uses.
_UNUSED_PASSES = {
    *("with_lifting", "inline_closure_likes", "rewrite_semantic_constants", "dead_branch_prune"),
    *("inline_inlinables", "find_literally", "literal_unroll", "LiteralPropagation"),
    "nopython_rewrites",
}


def ignore_literals(dispatcher: Any) -> Any:
    """numba would compile a function again for each constant that it is called with."""
    get_call_template = dispatcher.get_call_template

    def for_any_value(arguments: tuple[Any, ...], keywords: Any) -> Any:
        return get_call_template(tuple(map(_widen, arguments)), keywords)

    dispatcher.get_call_template = for_any_value
    return dispatcher


def _widen(kind: Any) -> Any:
    return kind if isinstance(kind, types.StringLiteral) else types.unliteral(kind)


_find_signature = types.BaseFunction.get_call_type
_signatures: dict[tuple[Any, ...], Any] = {}


def _recall_signature(function: Any, context: Any, arguments: Any, keywords: Any) -> Any:
    """numba would search an operator's overloads again at every use, several times over."""
    key = function, tuple(arguments), *dict(keywords).items()
    if key not in _signatures:
        _signatures[key] = _find_signature(function, context, arguments, keywords)
    return _signatures[key]


class _Library(codegen.JITCodeLibrary):
    """numba optimises in three rounds, of which the first two only help it to count references."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        self._final_module.verify()
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:  # So calls can drop unused arguments.
                function.linkage = Linkage.internal
        manager, builder = self._codegen._module_pass_manager()
        manager.run(self._final_module, builder)


class _InnerLibrary(_Library):
    """Keeps a function as plain LLVM, for the kernels that call it to optimise.

    numba would optimise it and make machine code of it, with all that it calls, and do so again
    for each caller on the way up.
    """

    codegen = SimpleNamespace(set_env=lambda name, env: None)  # There is no machine code.
    _shared_module: Any

    def finalize(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0

    def _get_module_for_linking(self) -> Any:
        """This function and all that it calls, which only a kernel asks for."""
        if self._shared_module is None:
            whole, libraries = codegen.JITCodeLibrary(self._codegen, self.name), [self]
            for library in libraries:
                if isinstance(library, _InnerLibrary):
                    whole._final_module.link_in(library._final_module, preserve=True)
                    callees = dict.fromkeys(library._linking_libraries)
                    libraries += [callee for callee in callees if callee not in libraries]
            for library in libraries:  # numba's own functions link only after their callers.
                if not isinstance(library, _InnerLibrary):
                    whole._final_module.link_in(library._get_module_for_linking(), preserve=True)
            whole._finalized = True
            self._shared_module = whole._get_module_for_linking()
        return self._shared_module


class KernelCompiler(compiler.Compiler):
    library_type = _Library

    def compile_extra(self, function: Any) -> Any:
        was_collecting, usual = gc.isenabled(), types.BaseFunction.get_call_type
        gc.disable()  # Nearly all that the compiler makes stays alive.
        types.BaseFunction.get_call_type = _recall_signature  # numba's lock keeps others out.
        try:
            return super().compile_extra(function)
        finally:
            types.BaseFunction.get_call_type = usual
            if was_collecting:
                gc.enable()

    def define_pipelines(self) -> Any:
        state = self.state
        state.library = self.library_type(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [each for each in pipeline.passes if each[0].name() not in _UNUSED_PASSES]
        pipeline.finalize()
        return [pipeline]


class InnerCompiler(KernelCompiler):
    library_type = _InnerLibrary
