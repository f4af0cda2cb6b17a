"""Each rule of the core's layout that lint enforces, shown to fail on a planted fault."""

import runpy
from pathlib import Path

import pytest

TOOL = Path(__file__).resolve().parents[3] / "tools" / "layers.py"

SOUND = {
    "math/gain.h": "#pragma once\ntypedef struct qw_sum { int g; } qw_sum;\n#define QW_WIDE 32\n",
    "base/thread.h": '#include <pthread.h>\n#include "math/gain.h"\n',
    "base/posix/library.c": "void *f(void) { return dlopen(0, getpid()); }\n",
    "base/windows/api.h": "#include <windows.h>\n",
    "base/error.h": "#include <stdio.h>\nlong long remove_all(void);\n",
    "../clients/cli/main.c": '#include "base/thread.h"\n#include "quickwood.h"\n',
    "backend/cuda/card.h": '#include "math/gain.h"\n',
    "backend/cuda/kernels/device.cuh": "__device__ int not_for_the_host;\n",
    "cluster/cuda/nccl.c": '#include "backend/cuda/card.h"\n',
    "train/round.c": '#include "base/thread.h"\n/* no getpid */\nchar *s = "dlopen";\n',
}


def complaints(root, planted):
    for name, text in (SOUND | planted).items():
        path = root / "src" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return "\n".join(runpy.run_path(str(TOOL))["check"](root))


def test_a_sound_layout_passes(tmp_path):
    assert complaints(tmp_path, {}) == ""


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("math/a.c", '#include "base/thread.h"', "math/a.c includes base/thread.h, which is in a"),
        ("math/a.c", '#include "../base/thread.h"', "includes base/thread.h, which is in a layer"),
        ("backend/cuda/a.cu", '# include "train/trainer.h"', "in a layer above"),
        ("data/a.c", "int a;", "src/data is no layer"),
        ("backend/a.c", '#include "backend/cuda/card.h"', "card.h, which is only for"),
        ("backend/a.c", '#include "cuda/card.h"', "card.h, which is only for"),
        ("cluster/a.c", '#include "cluster/cuda/nccl.h"', "nccl.h, which is only for"),
        ("train/a.c", "#include <cuda_runtime.h>", "cuda_runtime.h, which is only for"),
        ("train/a.c", "static pthread_mutex_t lock;", "train/a.c names pthread_mutex_t"),
        ("train/a.c", "#include <pthread.h>", "includes pthread.h, which only some systems have"),
        ("base/a.c", "#include <unistd.h>", "base/a.c includes unistd.h, which only some"),
        ("reader/a.c", '#include "base/windows/api.h"', "api.h, which only some systems have"),
        ("reader/a.c", 'void *f = fopen("a", "r");', "names fopen"),
        ("reader/a.c", "#ifdef _WIN32\n#endif", "names _WIN32"),
        ("reader/a.c", "unsigned long n;", "names long"),
        ("../clients/cli/a.c", "#include <sys/stat.h>", "clients/cli/a.c includes sys/stat.h"),
        ("../clients/lgbm/a.c", "int n = getpid();", "clients/lgbm/a.c names getpid"),
        ("../clients/cli/a.c", '#include "base/error.h"', "error.h, which is not for clients"),
        ("train/a.c", 'char c = \'"\'; int id = getpid(); char *s = "";', "names getpid"),
        ("backend/cuda/a.c", 'void *f = dlopen("a", 0);', "names dlopen"),
        ("train/a.h", "typedef struct qw_sum { long n; } qw_sum;", "cannot be compiled"),
        ("train/a.h", "#define QW_WIDE 64", "cannot be compiled"),
    ],
)
def test_a_planted_fault_is_found(tmp_path, name, text, expected):
    assert expected in complaints(tmp_path, {name: text + "\n"})
