"""Old tool results become digests, in rare steps that pay for the prompt cache that they break."""

from tersely.session.ageing.ageing import Ageing

__all__ = ["Ageing"]
