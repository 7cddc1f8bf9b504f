"""`NovelViewSynthesizer`: settings, fitting, and the way from a camera to a result."""

import copy
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfoe import kernels, solvers
from pyfoe.base.arrays import Floats
from pyfoe.base.errors import InputError
from pyfoe.base.estimator import Estimator, Seed, check_count, check_number, generator
from pyfoe.base.storage import PathLike
from pyfoe.base.threads import use_threads
from pyfoe.candidates.geometry import cropped
from pyfoe.candidates.modes import color_modes
from pyfoe.candidates.renderer import EFFORTS, layered_cube
from pyfoe.candidates.sources import Sources
from pyfoe.cube import ColorCube, GuidedCube
from pyfoe.prior import FoEPrior, shipped
from pyfoe.scene import Camera, Scene, check_poses
from pyfoe.solvers import Result, choose_prior_weight, solve
from pyfoe.solvers.driver import MAX_WEIGHT, Callback, Prior
from pyfoe.solvers.mean import posterior_mean
from pyfoe.solvers.weight import guess_prior_weight
from pyfoe.synthesizer import files

SOLVERS = ("auto", "mean", *solvers.SOLVERS)
CANDIDATES = ("layers", "modes")
PRESETS: dict[str, dict[str, Any]] = {
    **{effort: {"effort": effort} for effort in EFFORTS},
    "paper": {
        "candidates": "modes",
        "solver": "clo",
        "prior": FoEPrior(max_iter=300, batch_size=32),
    },
}
MAX_VIEW_PIXELS = 64_000_000
TRIAL_PHOTOS, TRIAL_SIDE = 3, 192  # the crops that choose the prior's weight


class NovelViewSynthesizer(Estimator):
    """New views of a scene. With no settings, it gives pyfoe's usual picture.

    Parameters
    ----------
    prior : the prior of the labelling solvers. One that is not fitted learns from the scene's
        photos. By default they use pyfoe's own `FoEPrior`, and "mean" uses its guided experts.
    solver : "mean" gives the posterior mean, which is the best picture. "icm", "sa", "clo" and
        "cluster" look for the best labelling, and "none" takes the cheapest. "auto" is "mean" for
        layers with no `prior`, and "icm" otherwise.
    prior_weight : the lambda of equation 1; 0 turns all experts off. For "mean", "auto" is 1, as
        trained. For the others, `fit` chooses it by rendering input photos from the rest.
    candidates : "layers" come from a depth map for each photo; "modes" are the paper's.
    effort : "preview", "fast", "default" or "best": how much work goes into layers.
    n_views : how many photos a view is made from, up to 16. Time grows in proportion.
    n_labels, n_depths : how many modes a pixel keeps, and at how many depths they are sought.
    max_iter : the passes, sweeps or rounds of a labelling solver; by default, the paper's.
    n_threads : by default, one for each core. The result does not depend on it.
    random_state : the seed of a labelling solver and of a prior's learning.

    Attributes
    ----------
    scene_ : the scene.
    prior_ : the fitted prior of the labelling solvers; None with "mean".
    prior_weight_ : the weight in use.
    """

    scene_: Scene
    prior_: Prior | None
    prior_weight_: float
    _sources: Sources

    def __init__(
        self,
        prior: Prior | None = None,
        *,
        solver: str = "auto",
        prior_weight: float | str = "auto",
        candidates: str = "layers",
        effort: str = "default",
        n_views: int | None = None,
        n_labels: int = 8,
        n_depths: int | None = None,
        max_iter: int | None = None,
        n_threads: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.prior = prior
        self.solver = solver
        self.prior_weight = prior_weight
        self.candidates = candidates
        self.effort = effort
        self.n_views = n_views
        self.n_labels = n_labels
        self.n_depths = n_depths
        self.max_iter = max_iter
        self.n_threads = n_threads
        self.random_state = random_state

    @classmethod
    def from_preset(cls, name: str, **overrides: Any) -> "NovelViewSynthesizer":
        """The settings of "preview", "fast", "default", "best" or "paper", with any changes."""
        _check_choice("preset", name, PRESETS)
        return cls(**copy.deepcopy(PRESETS[name])).set_params(**overrides)

    def fit(self, scene: Scene, y: None = None) -> "NovelViewSynthesizer":
        """Check that the photos agree with their poses, and settle the prior and its weight.

        Depth maps are made later, when a view first needs them.
        """
        self._check_settings()
        if not isinstance(scene, Scene):
            raise InputError(
                f"fit takes a Scene, not a {type(scene).__name__}; "
                "make one with pyfoe.load_scene(folder) or pyfoe.Scene(images, cameras)"
            )
        with use_threads(self.n_threads):
            check_poses(scene)
            labelling = self._solver_for(self.candidates == "layers") != "mean"
            prior = self._fitted_prior(scene) if labelling else None
            if self.prior_weight != "auto":
                weight = float(self.prior_weight)
            else:
                weight = 1.0 if prior is None else self._trial_weight(scene, prior)
            return self._adopt(scene, prior, weight)

    def prepare(self, cameras: Iterable[Camera] | None = None) -> "NovelViewSynthesizer":
        """Make now the depth maps that these views will need; by default, those of all photos."""
        self._require_fit()
        if self.candidates == "layers":
            needed: Iterable[int] = range(len(self.scene_))
            if cameras is not None:
                choices = (self._sources.choose(view, self._view_count()) for view in cameras)
                needed = {index for indices, _ in choices for index in indices}
            with use_threads(self.n_threads):
                self._sources.prepare(needed)
        return self

    def color_cube(self, camera: Camera) -> ColorCube:
        """The candidate colours and costs of a view."""
        self._require_fit()
        self._check_settings()
        with use_threads(self.n_threads):
            return self._cube(self._sources, checked_view(camera))

    def optimize(
        self,
        view: Camera | ColorCube,
        *,
        labels: ArrayLike | None = None,
        time_budget: float | None = None,
        callback: Callback | None = None,
    ) -> Result:
        """Render a camera's view, or solve a cube, which needs no `fit`.

        A labelling solver starts from `labels`, returns its best so far after `time_budget`
        seconds, and stops when `callback(step)` is true. "mean" takes a single step.
        """
        self._check_settings()
        cube = view if isinstance(view, ColorCube) else self.color_cube(view)
        solver = self._solver_for(isinstance(cube, GuidedCube))
        with use_threads(self.n_threads):
            if solver == "mean":
                assert isinstance(cube, GuidedCube)
                if labels is not None:
                    raise InputError('the "mean" solver takes no labels; choose another, as "icm"')
                weight = 1.0 if self.prior_weight == "auto" else float(self.prior_weight)
                result = posterior_mean(cube, weight)
                if callback is not None:
                    callback(result.trace[-1])
                return result
            prior, weight = self._prior_for(cube)
            options = (
                {} if self.max_iter is None or solver == "none" else {"max_iter": self.max_iter}
            )
            result = solve(
                cube, prior, weight, solver, labels=labels, time_budget=time_budget,
                callback=callback, random_state=self.random_state, **options,
            )  # fmt: skip
        if isinstance(cube, GuidedCube):  # the blend's shift can take a candidate past white
            result.image.clip(0, 1, out=result.image)
        return result

    def predict(self, view: Camera | ColorCube) -> Floats:
        """The picture alone: (height, width, 3) floats from 0 to 1."""
        return self.optimize(view).image

    def save(self, path: PathLike) -> None:
        """Write one self-contained file: settings, photos, prior and the depth maps made so far."""
        self._require_fit()
        with use_threads(self.n_threads):
            state = files.State(
                self.get_params(deep=False), self.scene_, self.prior_, self.prior_weight_,
                self._sources.finished_maps(),
            )  # fmt: skip
            files.save(path, state)

    @classmethod
    def load(cls, path: PathLike) -> "NovelViewSynthesizer":
        """Read a file that `save` wrote."""
        with files.reading(path) as state:
            synthesizer = cls(**state.settings)
            synthesizer._check_settings()
            synthesizer._adopt(state.scene, state.prior, state.prior_weight)
            synthesizer._sources.pin(state.depth_maps)
        return synthesizer

    def __sklearn_clone__(self) -> "NovelViewSynthesizer":
        """A fitted prior is a setting here, so a clone keeps what it has learned."""
        return type(self)(**copy.deepcopy(self.get_params(deep=False)))

    def _adopt(self, scene: Scene, prior: Prior | None, weight: float) -> "NovelViewSynthesizer":
        self._sources = Sources(scene, EFFORTS[self.effort].depth)
        self.scene_, self.prior_, self.prior_weight_ = scene, prior, weight
        return self

    def _check_settings(self) -> None:
        _check_choice("solver", self.solver, SOLVERS)
        _check_choice("candidates", self.candidates, CANDIDATES)
        _check_choice("effort", self.effort, EFFORTS)
        if not (isinstance(self.prior_weight, str) and self.prior_weight == "auto"):
            check_number('prior_weight, unless it is "auto",', self.prior_weight, high=MAX_WEIGHT)
        if not isinstance(self.prior, Prior | None):
            raise InputError(
                f"prior must be a FoEPrior, a PatchLibrary or None, not {self.prior!r}"
            )
        check_count("n_views", self._view_count(), 1, kernels.stereo.MAX_VIEWS)
        check_count("n_labels", self.n_labels)
        if self.max_iter is not None:
            check_count("max_iter", self.max_iter, 0)

    def _view_count(self) -> int:
        usual = 8 if self.candidates == "modes" else EFFORTS[self.effort].n_views
        return usual if self.n_views is None else self.n_views

    def _solver_for(self, guided: bool) -> str:
        can_average = guided and self.prior is None
        if self.solver == "mean" and not can_average:
            raise InputError(
                'the "mean" solver has experts of its own, and needs the "layers" candidates; '
                'with a prior, modes or your own cube, choose another solver, such as "icm"'
            )
        if self.solver == "auto":
            return "mean" if can_average else "icm"
        return self.solver

    def _cube(self, sources: Sources, camera: Camera) -> ColorCube:
        count = self._view_count()
        if self.candidates == "modes":
            return color_modes(sources.scene, camera, count, self.n_depths, self.n_labels)
        return layered_cube(sources, camera, EFFORTS[self.effort], count)

    def _fitted_prior(self, scene: Scene) -> Prior:
        if self.prior is None:
            return shipped()
        prior = copy.deepcopy(self.prior)
        if not prior.__sklearn_is_fitted__():
            if prior.random_state is None:
                prior.set_params(random_state=int(generator(self.random_state).integers(2**31)))
            prior.fit(scene.images)
        if prior.channels != 3:
            raise InputError(
                f"the prior is for {prior.channels} channel(s), but views are rendered in colour; "
                "use a prior that was fitted on colour images"
            )
        return prior

    def _prior_for(self, cube: ColorCube) -> tuple[Prior | None, float]:
        """The fitted prior and weight, or for a cube that `fit` knew nothing of, the settings'."""
        fitted = getattr(self, "prior_", None)
        if fitted is not None and fitted.channels == cube.shape[-1]:
            return fitted, self._weight(self.prior_weight_)
        if self.prior_weight == 0:
            return None, 0.0
        prior = shipped(cube.shape[-1]) if self.prior is None else self.prior
        automatic = self.prior_weight == "auto"
        return prior, self._weight(guess_prior_weight([cube], prior) if automatic else 0)

    def _weight(self, automatic: float) -> float:
        return automatic if self.prior_weight == "auto" else float(self.prior_weight)

    def _trial_weight(self, scene: Scene, prior: Prior) -> float:
        return choose_prior_weight(self._trials(scene), prior) if len(scene) > 1 else 0.0

    def _trials(self, scene: Scene) -> Iterator[tuple[ColorCube, np.ndarray]]:
        """The middles of a few photos, each with its candidates from the other photos."""
        chosen = (np.arange(TRIAL_PHOTOS) + 0.5) * len(scene) / TRIAL_PHOTOS
        for index in sorted(set(chosen.astype(int).tolist())):
            others = scene[[other for other in range(len(scene)) if other != index]]
            camera = scene.cameras[index]
            width, height = min(camera.width, TRIAL_SIDE), min(camera.height, TRIAL_SIDE)
            left, top = (camera.width - width) // 2, (camera.height - height) // 2
            sources = Sources(others, EFFORTS[self.effort].depth)
            cube = self._cube(sources, cropped(camera, left, top, width, height))
            yield cube, scene.images[index][top : top + height, left : left + width]


def _check_choice(name: str, value: Any, choices: Iterable[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def checked_view(camera: Camera) -> Camera:
    if not isinstance(camera, Camera):
        raise InputError(
            f"a view is a pyfoe.Camera, such as scene.cameras[0], not a {type(camera).__name__}"
        )
    if camera.width * camera.height > MAX_VIEW_PIXELS:
        raise InputError(
            f"a view of {camera.width}x{camera.height} is past the limit of "
            f"{MAX_VIEW_PIXELS // 10**6} megapixels; render a smaller one, or render it in parts"
        )
    return camera
