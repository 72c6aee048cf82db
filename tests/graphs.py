"""Whether TensorFlow's graphs could run on a GPU, by its own registry of kernels."""

import contextlib

import pytest
import tensorflow as tf
from tensorflow.python.framework import kernels


@contextlib.contextmanager
def graphs_traced():
    graphs, kind = [], type(tf.function(print))
    trace = kind.get_concrete_function

    def note(function, *arguments):
        graphs.append((traced := trace(function, *arguments)).graph.as_graph_def())
        return traced

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kind, "get_concrete_function", note)
        yield graphs


def without_gpu_kernel(graphs):
    assert graphs
    bodies = [function.node_def for graph in graphs for function in graph.library.function]
    nodes = [node for body in (*bodies, *(graph.node for graph in graphs)) for node in body]
    return {node.op for node in nodes if not _has_gpu_kernel(node)}


def _has_gpu_kernel(node):
    """A "DEFAULT" kernel serves every device."""
    return any(
        kernel.device_type in ("GPU", "DEFAULT")
        and all(node.attr[c.name].type in c.allowed_values.list.type for c in kernel.constraint)
        for kernel in kernels.get_registered_kernels_for_op(node.op).kernel
    )
