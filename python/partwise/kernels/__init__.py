"""Kernels over plain arrays. Each class is a scikit-learn transformer that gives a Gram matrix."""

from partwise.kernels.object_to_class_kernel import ObjectToClassKernel, object_to_class
from partwise.kernels.pyramid_match_kernel import PyramidMatchKernel, pyramid_match
from partwise.kernels.structure_kernel import StructureKernel, structure

__all__ = [
    "ObjectToClassKernel",
    "PyramidMatchKernel",
    "StructureKernel",
    "object_to_class",
    "pyramid_match",
    "structure",
]
