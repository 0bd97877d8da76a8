"""Every estimator treats a model alike, however it is written, wrapped or exported."""

import copy
import io
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import numpy as np
import pytest
import torch
from scipy.special import expit, log_softmax, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import nn

import fastgsa as gsa
from tests.attribution.games import METHODS
from tests.every_estimator import (
    BLACK_BOX,
    LABELS,
    OF_MODELS,
    PER_ROW,
    X,
    assert_same,
    function,
    network,
)

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
every_estimator = pytest.mark.parametrize("name", OF_MODELS)
every_black_box = pytest.mark.parametrize("name", BLACK_BOX)
CLASSIFYING = ["mean_dimension", "xi_model", "xi_model_by", "degradation"]
ROWS = torch.tensor(X, dtype=torch.float32)


def run(name, model, rows=ROWS, **options):
    return OF_MODELS[name](model, rows, LABELS, **options)


@cache
def expected(name):
    return run(name, network().eval())


def count_hooks(module):
    lazy = hasattr(module, "_initialize_hook")  # torch's own, which any first call removes
    return len(module._forward_hooks), len(module._forward_pre_hooks) - lazy


def snapshot(model):
    return (
        [(module.training, count_hooks(module)) for module in model.modules()],
        {key: (value.dtype, value.tolist()) for key, value in model.state_dict().items()},
        [parameter.grad for parameter in model.parameters()],
        (torch.is_grad_enabled(), torch.get_num_threads(), torch.get_rng_state().tolist()),
    )


class Wrapper(nn.Module):
    def __init__(self, inner, call):
        super().__init__()
        self.inner, self.call = inner, call

    def forward(self, x):
        return self.call(self.inner, x)


def normalised_weights(model):
    nn.utils.parametrizations.weight_norm(model[0])
    return model


def loaded_into_a_lazy_layer(model):
    weights, model[4] = model[4].state_dict(), nn.LazyLinear(2)
    model[4].load_state_dict(weights)
    return model


def relu_in_place(model):
    model[2].inplace = True
    return model


def saved_script(model):
    torch.jit.save(torch.jit.script(model), file := io.BytesIO())
    return torch.jit.load(io.BytesIO(file.getvalue()))


TRANSPARENT = {
    "in train mode": lambda model: model,
    "in float64": lambda model: model.double(),
    "frozen": lambda model: model.requires_grad_(False),
    "a bound method": lambda model: model.forward,
    "a partial": lambda model: partial(lambda x, net: net(x), net=model),
    "DataParallel": nn.DataParallel,
    "averaged": torch.optim.swa_utils.AveragedModel,
    "parametrized": normalised_weights,
    "lazy": loaded_into_a_lazy_layer,
    "traced by fx": torch.fx.symbolic_trace,
    "with an in-place ReLU": relu_in_place,
    "returning a tuple": lambda model: Wrapper(model, lambda net, x: (net(x),)),
    "returning a dict": lambda model: Wrapper(model, lambda net, x: {"logits": net(x), "h": x}),
}
OPAQUE = {
    "compiled": partial(torch.compile, backend="eager"),
    "scripted": saved_script,
    "traced": lambda model: torch.jit.trace(model.eval(), ROWS),
    "exported": lambda model: torch.export.export(
        model.eval(), (ROWS,), dynamic_shapes=[{0: torch.export.Dim.AUTO}]
    ).module(),
}


@pytest.mark.parametrize("form", TRANSPARENT)
def test_a_model_gives_its_eval_answer_and_is_left_as_it_was(form):
    for name in OF_MODELS:
        model = TRANSPARENT[form](inner := network())
        before = snapshot(inner)
        assert_same(run(name, model), expected(name))
        assert snapshot(inner) == before, name


@pytest.mark.parametrize("form", OPAQUE)
def test_a_converted_model_gives_the_same_or_asks_for_the_original(form):
    model = OPAQUE[form](network())
    for name in OF_MODELS:
        if name.endswith("lrp"):
            with pytest.raises(TypeError, match="the module that it was made from"):
                run(name, model)
        else:
            assert_same(run(name, model), expected(name))


@every_estimator
@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_an_error_half_way_leaves_the_same_clean_state(name, error):
    calls = []

    def fail_later(net, x):
        calls.append(None)
        if len(calls) > 4:
            raise error
        return net(x)

    model = Wrapper(network(), fail_later)
    before = snapshot(model)
    with pytest.raises(error):
        run(name, model, batch_size=8)
    assert snapshot(model) == before


@every_estimator
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_scores_that_are_not_finite_are_refused_with_a_count(name, bad):
    model = Wrapper(network(), lambda net, x: net(x) + torch.where(x[:, :1] > 90, bad, 0))
    with pytest.raises(ValueError, match=r"NaN or infinity for [\d,]+ of [\d,]+ rows"):
        run(name, model)


@every_estimator
def test_a_model_may_edit_its_input(name):
    rows = 2 * ROWS
    halving = Wrapper(network(), lambda net, x: net(x.div(2)))
    editing = Wrapper(network(), lambda net, x: net(x.div_(2)))
    assert_same(run(name, editing, rows), run(name, halving, 2 * ROWS))
    assert torch.equal(rows, 2 * ROWS)


@every_estimator
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode, torch.enable_grad])
def test_any_grad_mode_with_inputs_that_require_grad(name, mode):
    model, rows = network(), ROWS.clone().requires_grad_()
    with mode():
        found = run(name, model, rows)
    assert_same(found, expected(name))
    assert rows.grad is None


@every_estimator
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_weights(name, dtype):
    model = network().to(dtype)
    assert_same(run(name, model), run(name, copy.deepcopy(model).float()), tolerance=0.25)
    assert model[0].weight.dtype == dtype


@every_estimator
def test_several_outputs_say_which_to_pass(name):
    model = Wrapper(network(), lambda net, x: (x, net(x)))
    with pytest.raises(TypeError, match="output="):
        run(name, model)
    assert_same(run(name, model, output=lambda out: out[1]), expected(name))


@every_black_box
def test_a_scikit_learn_pipeline(name):
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    pipeline.fit(X, function(X).argmax(1))
    scaler, linear = pipeline.named_steps.values()

    def by_hand(x):
        logit = (x - scaler.mean_) / scaler.scale_ @ linear.coef_.T + linear.intercept_
        return 1 / (1 + np.exp(logit * [1, -1]))

    assert_same(run(name, pipeline.predict_proba, X), run(name, by_hand, X))
    with pytest.raises(TypeError, match="predict_proba"):
        run(name, pipeline, X)


@pytest.mark.parametrize("name", [*CLASSIFYING, *PER_ROW, "gradient_input", "lrp"])
@pytest.mark.parametrize("labels", [LABELS + 1, LABELS - 1, LABELS[1:]])
def test_labels_out_of_range_or_too_few_are_refused(name, labels):
    with pytest.raises(ValueError, match=r"labels|target"):
        OF_MODELS[name](network(), ROWS, labels)


def logit(x):
    return 2 * function(x)[:, 1]


@pytest.mark.parametrize("name", CLASSIFYING)
@pytest.mark.parametrize(
    "model",
    [
        logit,
        lambda x: logit(x)[:, None],
        lambda x: expit(logit(x)),
        lambda x: softmax(function(x), 1),
        lambda x: log_softmax(function(x), 1).tolist(),
    ],
)
def test_one_logit_two_logits_and_probabilities_classify_alike(name, model):
    assert_same(run(name, model, X), run(name, function, X))


@every_black_box
def test_integer_scores_work_but_are_never_taken_for_logits(name):
    def rounded(x):
        return (9 * function(x)).round()

    def whole(x):
        return rounded(x).astype(np.int16)

    if name in CLASSIFYING:
        with pytest.raises(ValueError, match="predict_proba, not predict"):
            run(name, whole, X)
    else:
        assert_same(run(name, whole, X), run(name, rounded, X))


@pytest.mark.parametrize("name", [*PER_ROW, "gradient_input", "lrp"])
def test_one_target_serves_all_rows(name):
    call = partial(OF_MODELS[name], network(), ROWS)
    assert_same(call(1), call(np.ones((len(X), 1), int)))


def test_threads_share_a_model():
    model, names = network(), [*OF_MODELS] * 2
    answers, before = [expected(name) for name in names], snapshot(model)
    with ThreadPoolExecutor(4) as pool:
        for found, answer in zip(pool.map(run, names, [model] * len(names)), answers, strict=True):
            assert_same(found, answer)
    assert snapshot(model) == before


@pytest.mark.parametrize("method", METHODS)
def test_a_model_that_reads_one_cell_of_a_fine_grid_gets_no_twin(method):
    ones = np.ones((1, 1, 32, 32))
    result = gsa.attribute(lambda x: x[:, 0, 10, 20], ones, method=method, grid=16, rng=0)
    strong = np.argwhere(result.magnitude[0] > 0.2 * result.magnitude.max())
    assert result.values.argmax() == 5 * 16 + 10
    assert np.abs(strong - [5, 10]).max() <= (method == "rise")  # whose masks are smooth
