"""Compiling each loop once.

Numba optimises a function and makes its machine code, and does both again within each caller.
Here only what Python calls goes through those stages. The classes override steps that Numba
does not publish, so `pyproject.toml` allows only the releases that they were tried with.
"""

from functools import cached_property
from typing import Any

import llvmlite.binding as llvm
from numba.core import codegen, compiler, registry


class _Whole(codegen.JITCodeLibrary):
    def _optimize_functions(self, ll_module: Any) -> None:
        """The passes over the whole module include these."""
        ll_module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        """One round of passes gives code as fast as Numba's two."""
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _Part(_Whole):
    def _optimize_final_module(self) -> None:
        """Put the code by for callers as it is, and leave none to be made into machine code."""
        self._finalized = True
        self._get_module_for_linking()
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "internal"
        passes = llvm.create_new_module_pass_manager()
        passes.add_global_dead_code_eliminate_pass()
        passes.run(self._final_module, self._codegen._pass_builder())


class Pipeline(compiler.Compiler):
    def compile_extra(self, func: Any) -> Any:
        kind = _Part if self.state.flags.no_cpython_wrapper else _Whole
        self.state.library = kind(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(func)


class Kernel(registry.CPUDispatcher):
    """Other kernels call a twin of it, which has no way in from Python."""

    @cached_property
    def _numba_type_(self) -> Any:
        options = self.targetoptions | {"no_cpython_wrapper": True}
        twin = registry.CPUDispatcher(self.py_func, targetoptions=options, pipeline_class=Pipeline)
        self.twin = twin  # Its type refers to it only weakly.
        return twin._numba_type_
