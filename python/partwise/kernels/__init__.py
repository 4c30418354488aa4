"""Kernels over plain arrays. Each class is a scikit-learn transformer that gives a Gram matrix."""

from partwise.kernels.structure_kernel import StructureKernel, structure

__all__ = ["StructureKernel", "structure"]
