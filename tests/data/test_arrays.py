"""`compiled` and `inlined` use names that numba does not document. Each test fails if its names stop working."""

import subprocess
import sys

import numba
import numpy as np
import pytest

from stream_nb.data.arrays import inlined


def test_the_nrt_option_turns_reference_counting_off():
    allocate = inlined(lambda size: np.zeros(size).sum())
    with pytest.raises(numba.NumbaError, match="NRT"):
        numba.njit(lambda size: allocate(size))(3)


def test_get_call_template_compiles_a_helper_once_for_all_constants():
    double = inlined(lambda number: 2 * number)
    assert numba.njit(lambda: double(1) + double(2))() == 6
    assert double.signatures == [(numba.int64,)]


def test_a_second_process_loads_compiled_code_without_importing_the_compiler(tmp_path):
    (program := tmp_path / "program.py").write_text(
        "import sys, numpy\n"
        "from stream_nb.data.arrays import compiled\n"
        "@compiled\n"
        "def zeros(size): return numpy.zeros(size)\n"
        "print(zeros(2), 'numba.np.linalg' in sys.modules)"
    )
    outputs = [subprocess.check_output([sys.executable, program], text=True) for _ in range(2)]
    assert outputs == ["[0. 0.] True\n", "[0. 0.] False\n"]
