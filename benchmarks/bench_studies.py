"""Degradation, partial dependence, replicated SGD, the tracker and the gradient methods."""

import time
import warnings
from collections.abc import Callable
from functools import cache, partial

import numpy as np
import pandas
import torch
import torchvision
from captum import attr
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.inspection import partial_dependence as sklearn_partial_dependence
from sklearn.neural_network import MLPRegressor
from torch.nn.functional import cross_entropy, interpolate, one_hot
from zennit.attribution import Gradient
from zennit.composites import EpsilonPlus
from zennit.torchvision import ResNetCanonizer

import fastgsa as gsa
from benchmarks.harness import Row, best_time, duration, speedup, timed
from benchmarks.photos import confident_photos, resnet
from examples.image_data import load_images
from examples.networks import cifar_network, lenet5, perceptron, train, train_epoch


def in_turns(*calls: Callable, rounds: int) -> list[float]:
    """Each call's best time. Taking turns lets drift in the machine's speed hit all alike."""
    return np.min([[timed(call)[0] for call in calls] for _ in range(rounds)], axis=0).tolist()


def slowdown(work: str, ours: float, other: str, theirs: float, at_most: float) -> Row:
    measured = f"{duration(ours)}; {other} {duration(theirs)}"
    return Row(work, measured, ours / theirs, at_most=at_most)


def outside_model(work: str, model, call: Callable) -> Row:
    """The share of `call(model)` that the model does not take."""
    inside, run = [], getattr(model, "forward", model)

    def clocked(batch):
        start = time.perf_counter()
        result = run(batch)
        inside.append(time.perf_counter() - start)
        return result

    is_module = isinstance(model, torch.nn.Module)
    if is_module:
        model.forward = clocked
    runs = []
    for _ in range(2):
        inside.clear()
        runs.append((timed(lambda: call(model if is_module else clocked))[0], sum(inside)))
    if is_module:
        del model.forward
    total, model_time = min(runs)
    return Row(work, duration(total), 100 * (1 - model_time / total), "%", at_most=15)


def degradation():
    for name in ("mnist", "cifar10"):
        X, y = (part[:512] for part in load_images(name, "test"))
        model, ranking = lenet5(*X.shape[1:3]), gsa.rankings.random(X.shape[2:], rng=0)
        for baseline in ("grey", "random"):
            call = partial(gsa.degradation, X=X, labels=y, importance=ranking, baseline=baseline)
            work = f"`degradation` outside LeNet-5, 512 {name} images, {baseline}"
            yield outside_model(work, model, call)


def partial_dependence():
    function = gsa.datasets.ishigami(dummies=7)
    X = function.sample(2_000, rng=0)
    frame = pandas.DataFrame(X).add_prefix("x")
    cases = {
        "boosted trees": (HistGradientBoostingRegressor(random_state=0), X),
        "boosted trees, a frame": (HistGradientBoostingRegressor(random_state=0), frame),
        "a forest, 300 rows": (RandomForestRegressor(random_state=0), X[:300]),
        "scikit-learn's MLP": (MLPRegressor(max_iter=5, random_state=0), X),
    }
    for name, (estimator, data) in cases.items():
        with warnings.catch_warnings(action="ignore"):  # the MLP has not converged
            estimator.fit(data, function(np.asarray(data)))
        call = partial(gsa.partial_dependence, X=data, feature=0)
        ours, grid = partial(call, estimator.predict), {0: call(estimator.predict).grid}
        options = {"custom_values": grid, "method": "brute", "kind": "both"}
        theirs = partial(sklearn_partial_dependence, estimator, data, [0], **options)
        np.testing.assert_allclose(ours().average, theirs()["average"][0])
        times = in_turns(ours, theirs, rounds=2)
        yield speedup(f"`partial_dependence`, {name}", times[0], "brute", times[1], at_least=1)
        yield outside_model("the same, outside the model", estimator.predict, call)
    call = partial(gsa.partial_dependence, X=torch.tensor(X).float(), feature=0)
    yield outside_model("`partial_dependence` outside a 10-300-50-1 module", perceptron(10), call)


def replicated_step():
    X, y = (part[:192] for part in load_images("cifar10", "train"))
    batches = list(zip(X.split(64), y.split(64), strict=True))

    def step(model, optimizer):
        is_replicated = isinstance(model, gsa.ReplicatedModel)
        pairs = zip(model.replicas if is_replicated else [model], batches, strict=False)
        optimizer.zero_grad()
        loss = sum(cross_entropy(network(images), labels) for network, (images, labels) in pairs)
        (loss + model.coupling(loss) if is_replicated else loss).backward()
        optimizer.step()

    def steps(model, count):
        optimizer = torch.optim.Adam(model.parameters(), 1e-3)
        return lambda: [step(model, optimizer) for _ in range(count)]

    for name, count, rounds in (("lenet5", 10, 10), ("resnet18", 1, 4)):
        models = gsa.ReplicatedModel(partial(cifar_network, name)), cifar_network(name)
        ours, plain = in_turns(*(steps(model, count) for model in models), rounds=rounds)
        work = f"a step of 3 replicas, {name}, batches of 64"
        yield slowdown(work, ours / count, "a plain step", plain / count, at_most=3.3)


def tracker_update():
    X, y = load_images("cifar10", "train")
    X, y = X[:10_000], y[:10_000]
    model = train(lenet5(), X, y, epochs=1).train()
    optimizer = torch.optim.Adam(model.parameters(), 1e-3)
    epoch = 5 * best_time(lambda: train_epoch(model, optimizer, X, y), repeats=2)
    tracker = gsa.MeanDimensionTracker(*(p[:2_000] for p in load_images("cifar10", "test")), rng=0)
    update = best_time(lambda: tracker.update(model), repeats=3)
    work = "a tracker update, LeNet-5, 2,000 images"
    yield slowdown(work, update, "an epoch of 50,000", epoch, at_most=0.5)


@cache
def direct_calls() -> tuple[torch.nn.Module, dict[str, Callable]]:
    """torchvision's ResNet-18, since zennit knows only its blocks, with timm's weights."""
    model = torchvision.models.resnet18().eval()
    model.load_state_dict(resnet(18).state_dict())
    photos, targets = confident_photos(8)

    def captum(method, **options):
        return lambda: method.attribute(photos.clone().requires_grad_(), target=targets, **options)

    def tunnel(kind):  # a batch of 8 is the fastest, here as for integrated gradients
        noise = {"nt_type": kind, "nt_samples": 10, "nt_samples_batch_size": 1, "stdevs": 0.7}
        return captum(attr.NoiseTunnel(attr.Saliency(model)), abs=False, **noise)

    def gradcam():
        coarse = captum(attr.LayerGradCam(model, model.layer4[1].conv2), relu_attributions=True)()
        return interpolate(coarse, photos.shape[2:], mode="bilinear")

    def lrp():
        rules = EpsilonPlus(zero_params="bias", canonizers=[ResNetCanonizer()])
        with Gradient(model, rules) as attributor:
            return attributor(photos, one_hot(targets, 1000).float())

    return model, {
        "saliency": captum(attr.Saliency(model)),
        "gradient_input": captum(attr.InputXGradient(model)),
        "guided_backprop": captum(attr.GuidedBackprop(model)),
        "deconvnet": captum(attr.Deconvolution(model)),
        "gradcam": gradcam,
        "lrp": lrp,
        "integrated_gradients": captum(
            attr.IntegratedGradients(model), n_steps=10, internal_batch_size=8
        ),
        "smoothgrad": tunnel("smoothgrad"),
        "vargrad": tunnel("vargrad"),
    }


def beside_direct_calls(methods, rounds: int, **options):
    model, direct = direct_calls()
    for method in methods:
        ours = partial(gsa.attribute, model, *confident_photos(8), method=method, **options)
        with warnings.catch_warnings(action="ignore"):  # Captum announces its hooks
            times = in_turns(ours, direct[method], rounds=rounds)
        peer = "zennit" if method == "lrp" else "Captum"
        yield slowdown(f"`{method}`, ResNet-18, 8 images", times[0], peer, times[1], at_most=1.1)


def gradients():
    methods = ("saliency", "gradient_input", "guided_backprop", "deconvnet", "gradcam", "lrp")
    yield from beside_direct_calls(methods, rounds=3)


def averaged_gradients():
    methods = ("integrated_gradients", "smoothgrad", "vargrad")
    yield from beside_direct_calls(methods, rounds=1, n_samples=10)


CASES = [
    degradation,
    partial_dependence,
    replicated_step,
    tracker_update,
    gradients,
    averaged_gradients,
]
