"""Compile each kernel module once per instruction set; pyfoe.kernels picks one at import."""

import os
import platform
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

MODULES = ["_core", "_stereo"]
X86_FLAGS = {
    "avx2": ["-mavx2", "-mfma"],
    "avx512": ["-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl", "-mfma"],
}
CHECKED = os.environ.get("PYFOE_BOUNDSCHECK") == "1"
OPTIMIZATION = ["-O1", "-g1"] if CHECKED else ["-O3", "-g0"]  # sanitizers make -O3 slow to compile
COMMON_FLAGS = [*OPTIMIZATION, "-fno-math-errno", "-ffp-contract=fast", "-Wno-psabi"]
GENERATED = Path("build", "checked" if CHECKED else "generated")
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": CHECKED,
    "wraparound": False,
    "cdivision": True,
    "initializedcheck": False,
}


def instruction_sets() -> dict[str, list[str]]:
    """Name and compiler flags of each build. PYFOE_BUILD=avx2,... keeps only those named."""
    builds: dict[str, list[str]] = {"portable": []}
    target = os.environ.get("ARCHFLAGS") or platform.machine()
    if target.lower().removeprefix("-arch ") in ("x86_64", "amd64"):
        builds |= X86_FLAGS
    wanted = os.environ.get("PYFOE_BUILD", ",".join(builds)).split(",")
    if not set(wanted) <= set(builds):
        raise SystemExit(f"PYFOE_BUILD may name only {', '.join(builds)} on this machine")
    return {name: builds[name] for name in wanted}


def extension(module: str, build: str = "portable", flags: tuple[str, ...] = ()) -> Extension:
    """One build of a module. A wide build's source is a stub that includes the portable one."""
    source = Path("pyfoe", f"{module}.pyx")
    if build != "portable":
        text = f'include "{source.name}"\n'
        source = GENERATED / f"{module}_{build}.pyx"
        if not source.exists():
            source.parent.mkdir(parents=True, exist_ok=True)
            source.write_text(text)
    return Extension(
        f"pyfoe.{source.stem}",
        [source.as_posix()],
        include_dirs=["pyfoe/kernels"],
        depends=["pyfoe/kernels/simd.h"],
        extra_compile_args=[*COMMON_FLAGS, *flags],
    )


class BuildKernels(build_ext):
    """Runs Cython only when compiling, so that making an sdist or reading metadata is quick."""

    def build_extensions(self) -> None:
        self.parallel = self.parallel or os.cpu_count()
        translated = cythonize(
            self.extensions,
            build_dir=str(GENERATED),
            include_path=["pyfoe"],
            compiler_directives=DIRECTIVES,
            nthreads=self.parallel,
        )
        for module, translation in zip(self.extensions, translated, strict=True):
            module.sources = translation.sources
        super().build_extensions()


if __name__ == "__main__":
    kernels = [
        extension(module, build, tuple(flags))
        for module in MODULES
        for build, flags in instruction_sets().items()
    ]
    setup(ext_modules=[*kernels, extension("_cpu")], cmdclass={"build_ext": BuildKernels})
