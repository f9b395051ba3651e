"""The classes of processor that the image holds compiled kernels for.

Numba keys its cache on the exact model, which an image cannot know. Naming a class in its place
lets one cache serve every processor of that class.
"""

import platform
from pathlib import Path
from typing import NamedTuple


class Level(NamedTuple):
    cpu: str  # in LLVM's words, as are the features
    features: tuple[str, ...]

    def environment(self, cache: Path) -> dict[str, str]:
        return {
            "NUMBA_CPU_NAME": self.cpu,
            "NUMBA_CPU_FEATURES": ",".join(f"+{feature}" for feature in self.features),
            "NUMBA_CACHE_DIR": str(cache / self.cpu),
        }


_V2 = ("cx16", "popcnt", "sahf", "sse3", "ssse3", "sse4.1", "sse4.2")  # NumPy needs these too
_V3 = (*_V2, "avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave")
# The kernels count bits, so AVX-512 is worth a class only with its vector population count.
_V4 = (*_V3, "avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl", "avx512vpopcntdq")
# LLVM tunes for AMD's cores only when they are named, which measurably pays. A name also allows
# the model's other instructions, so those that LLVM may pick by itself are required here.
_ZEN3 = ("adx", "prfchw", "sse4a", "vaes", "vpclmulqdq")
_ZEN4 = ("avx512bf16", "avx512bitalg", "avx512ifma", "avx512vbmi", "avx512vbmi2", "avx512vnni")

# From the least to the most preferred.
X86_LEVELS = [
    Level("x86-64-v2", _V2),
    Level("x86-64-v3", _V3),
    Level("znver3", (*_V3, *_ZEN3)),
    Level("x86-64-v4", _V4),
    Level("znver4", (*_V4, *_ZEN3, *_ZEN4, "gfni")),
]
# Every 64-bit Arm processor has NEON.
LEVELS = X86_LEVELS if platform.machine() == "x86_64" else [Level("generic", ())]


def best_level(features: dict[str, bool], levels: list[Level] = LEVELS) -> Level:
    """The best class that a processor with these features belongs to."""
    fitting = [level for level in levels if all(map(features.get, level.features))]
    return (fitting or levels[:1])[-1]
