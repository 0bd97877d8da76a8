import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import fastgsa as gsa
from fastgsa._kernels.cpu import welford as cpu
from fastgsa._kernels.welford import shifted_sums
from fastgsa.kernels import Welford
from tests.kernels.references import welford as reference

LAYOUTS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "strided": lambda array: array.repeat(2, 1)[::-1, ::2],
}


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    monkeypatch.setattr(cpu, "BLOCK_VALUES", 1)


def assert_moments(moments, rows, tolerance=1e-12):
    rows = np.asarray(rows, np.float64)
    assert moments.count == len(rows)
    np.testing.assert_allclose(moments.mean, rows.mean(0), tolerance, tolerance, strict=True)
    np.testing.assert_allclose(moments.variance, (rows - rows[0]).var(0, ddof=1), tolerance)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "int64", "float16", "f4", "f8", ">f8"])
@pytest.mark.parametrize("shape", [(1, 1), (203, 3), (131, 19)])
def test_shifted_sums(shape, dtype, layout):
    rng = np.random.default_rng(0)
    batch, origin = LAYOUTS[layout]((99 * rng.random(shape)).astype(dtype)), rng.random(shape[1])
    expected = reference.shifted_sums(batch, origin)
    np.testing.assert_allclose(shifted_sums(batch, origin), expected, rtol=1e-13)


@given(st.lists(st.integers(0, 90), max_size=5), st.booleans())
def test_any_batches_or_merges_give_the_moments_of_all_rows(cuts, merged):
    rows, moments = np.random.default_rng(0).normal(size=(90, 2, 5)), Welford()
    for batch in np.split(rows, sorted(cuts)):
        moments.merge(Welford().update(batch)) if merged else moments.update(batch)
    assert_moments(moments, rows)


@pytest.mark.parametrize(("dtype", "offset"), [("float32", 1e5), ("float64", 1e8)])
def test_an_offset_costs_no_accuracy(dtype, offset):
    rows = (offset + np.random.default_rng(0).normal(size=(1000, 9))).astype(dtype)
    assert_moments(Welford().update(rows[:300]).update(rows[300:]), rows, tolerance=1e-9)


def test_a_constant_has_exactly_no_variance():
    moments = Welford().update(np.full(7, 0.1)).update([0.1] * 300)
    assert (moments.mean, moments.variance) == (0.1, 0.0)


def test_the_thread_count_changes_no_bit():
    rows, variances = np.random.default_rng(0).normal(size=(999, 11)), set()
    for threads in (1, 3):
        gsa.set_num_threads(threads)
        variances.add(Welford().update(rows).variance.tobytes())
    assert len(variances) == 1


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_tensors_give_tensors_and_merge_with_arrays(dtype):
    rows = torch.arange(12, dtype=dtype).reshape(6, 2).requires_grad_()
    plain = rows.detach().double().numpy()
    moments = Welford().update(rows[:4]).merge(Welford().update(plain[4:]))
    assert isinstance(moments.mean, torch.Tensor)
    assert_moments(moments, plain)


def test_a_merge_leaves_the_other_alone_and_pickles():
    other = Welford().update([1.0, 3.0])
    moments = Welford().merge(other).update([8.0])
    assert_moments(other, [1, 3])
    assert_moments(pickle.loads(pickle.dumps(moments)), [1, 3, 8])


def test_too_few_rows_give_nan():
    assert np.isnan(Welford().mean)
    assert np.isnan(Welford().update([[1.0, 2.0]]).variance).all()


@pytest.mark.parametrize(
    ("misuse", "error", "message"),
    [
        (lambda moments: moments.update(np.ones((2, 4))), ValueError, r"batch has rows of shape"),
        (lambda moments: moments.merge(Welford().update([1])), ValueError, "other has rows"),
        (lambda moments: moments.update(["a"]), TypeError, "real numbers"),
        (lambda moments: moments.update(1.0), TypeError, "first axis"),
        (lambda moments: moments.merge(np.ones(3)), TypeError, "Use update"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(misuse, error, message):
    moments = Welford().update(np.eye(3))
    with pytest.raises(error, match=message):
        misuse(moments)
    assert_moments(moments, np.eye(3))


def test_a_nullable_frame():
    frame = pd.DataFrame({"a": [1.0, 2.0, 6.0], "b": [0.0, 0.0, 3.0]}).astype("Float32")
    np.testing.assert_array_equal(Welford().update(frame).variance, [7, 3])


@pytest.mark.parametrize(
    "batch", [torch.utils.data.TensorDataset(torch.eye(3)), torch.eye(3).to_sparse()]
)
def test_other_containers_are_refused(batch):
    with pytest.raises(TypeError, match="batch is a"):
        Welford().update(batch)
