"""A local scale for one or two features: lenses and fronts, taken up where the evidence asks for them."""

from sipreg.selection.local.choice import with_local_scale

__all__ = ["with_local_scale"]
