"""The formats in plain NumPy give the bits and values of ml_dtypes."""

import ml_dtypes
import numpy as np
import pytest

from tilewise.core.float_formats import FORMATS

pytestmark = [
    pytest.mark.parametrize("form", FORMATS.values(), ids=FORMATS),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]


def test_every_code_decodes_to_the_same_value(form):
    codes = np.arange(1 << form.bits, dtype=form.storage)
    expected = codes.view(getattr(ml_dtypes, form.name)).astype(np.float32)
    np.testing.assert_array_equal(form.decode(codes), expected, strict=True)
    np.testing.assert_array_equal(np.signbit(form.decode(codes)), np.signbit(expected))


@pytest.mark.parametrize("source", [np.float16, np.float32, np.float64, np.int32, np.int64, np.bool_])
def test_ties_their_neighbours_and_special_values_encode_to_the_same_bits(form, source):
    upper = np.arange(1 << 16, dtype=np.uint32)[:, None] << 16
    values = (upper | np.array([0, 1, 0x7FFF, 0x8000, 0x8001, 0xFFFF], np.uint32)).view(np.float32)
    values = (values.astype(np.float64) * (1 + 2.0**-40)).astype(source)
    expected = values.astype(getattr(ml_dtypes, form.name)).view(form.storage)
    np.testing.assert_array_equal(form.encode(values), expected, strict=True)


def test_the_limits_are_the_same(form):
    real = ml_dtypes.finfo(getattr(ml_dtypes, form.name))
    for name in ("eps", "max", "min", "tiny"):
        assert getattr(form, name) == float(getattr(real, name))


def test_a_scalar_keeps_its_shape(form):
    assert form.encode(1.5).shape == ()
    assert form.decode(form.encode(1.5)) == 1.5
