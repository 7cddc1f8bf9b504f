"""The pipeline behind one estimator: a scene and a camera in, a picture out."""

from pyfoe.synthesizer.estimator import PRESETS, SOLVERS, NovelViewSynthesizer

__all__ = ["PRESETS", "SOLVERS", "NovelViewSynthesizer"]
