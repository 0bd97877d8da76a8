import copy
import io
import pickle

import pytest
import torch
from torch import nn
from torch.nn.functional import mse_loss

import fastgsa as gsa
from fastgsa._training.spread import spread

X = torch.randn(64, 4, generator=torch.Generator().manual_seed(0))
Y = X[:, :1] * X[:, 1:2] + X[:, 2:3]


def network():
    return nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Tanh(), nn.Linear(8, 1))


def distance(replicated):
    flat = torch.stack([nn.utils.parameters_to_vector(r.parameters()) for r in replicated.replicas])
    return (flat - flat.mean(0)).square().sum()


def train(replicated, optimizer, epochs, steps=4):
    for _ in range(epochs):
        generator = torch.Generator().manual_seed(replicated.epoch)
        for batches in torch.randint(64, (steps, 3, 16), generator=generator):

            def closure(batches=batches):
                optimizer.zero_grad()
                loss = sum(map(mse_loss, replicated(list(X[batches])), Y[batches]))
                loss = loss + replicated.coupling(loss)
                loss.backward()
                return loss

            optimizer.step(closure)
        replicated.step()


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.mark.parametrize("replicas", [2, 3, 5])
def test_coupling_and_its_gradient_match_the_formula(replicas):
    replicated = gsa.ReplicatedModel(network, replicas, gamma=0.3).double()
    ours, plain = replicated.coupling(), 0.3 * distance(replicated)
    torch.testing.assert_close(ours, plain)
    parameters = list(replicated.parameters())
    torch.testing.assert_close(*(torch.autograd.grad(v, parameters) for v in (ours, plain)))


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
def test_the_coupling_has_first_and_second_derivatives(dtype):
    copies = [torch.randn(2, 3, dtype=dtype, requires_grad=True) for _ in range(6)]
    for check in (torch.autograd.gradcheck, torch.autograd.gradgradcheck):
        assert check(lambda *tensors: spread([tensors[:3], tensors[3:]]), copies)


def test_autocast_and_half_weights_leave_the_coupling_in_float32():
    replicated = gsa.ReplicatedModel(network, gamma=1).bfloat16()
    with torch.autocast("cpu"):
        coupling = replicated.coupling()
    coupling.backward()
    torch.testing.assert_close(coupling, distance(copy.deepcopy(replicated).float()))


def test_a_forward_pass_may_edit_weights_after_the_coupling():
    replicated = gsa.ReplicatedModel(lambda: nn.Embedding(5, 3, max_norm=0.1), gamma=1)
    (replicated.coupling() + sum(replicated([torch.tensor(0)] * 3)).sum()).backward()
    total = sum(replica.weight.grad for replica in replicated.replicas)
    torch.testing.assert_close(total, 3 * torch.eye(5)[:, :1].expand(5, 3))


def test_gamma_starts_at_loss_over_distance_and_grows_by_a_constant_factor():
    replicated = gsa.ReplicatedModel(network, epochs=5)
    assert replicated.gamma is None
    assert replicated.coupling(torch.tensor(6.9)).item() == pytest.approx(6.9)
    first, gammas = 6.9 / distance(replicated).item(), []
    for _ in range(7):
        replicated.coupling(1e9)
        gammas.append(replicated.gamma / first)
        replicated.step()
    assert gammas == pytest.approx([1, 10, 100, 1e3, 1e4, 1e4, 1e4], rel=1e-5)


def test_without_a_loss_each_replica_counts_one():
    assert gsa.ReplicatedModel(network).coupling().item() == pytest.approx(3)


def test_replicas_collapse_onto_a_trained_centre():
    replicated = gsa.ReplicatedModel(network, epochs=12)
    before = distance(replicated)
    train(replicated, torch.optim.Adam(replicated.parameters(), 0.02), 12, steps=20)
    assert distance(replicated) < 1e-3 * before
    assert mse_loss(replicated.center(X)(X), Y) < 0.3 * Y.var()


@pytest.mark.parametrize("name", ["SGD", "Adam", "RMSprop", "LBFGS"])
def test_a_checkpoint_resumes_exactly(name):
    def start(**schedule):
        replicated = gsa.ReplicatedModel(network, **schedule)
        options = {"max_iter": 2} if name == "LBFGS" else {}
        return replicated, getattr(torch.optim, name)(replicated.parameters(), 1e-3, **options)

    original, optimizer = start(epochs=4, growth=30)
    train(original, optimizer, 2, steps=2)
    torch.save([original.state_dict(), optimizer.state_dict()], file := io.BytesIO())
    resumed = start()
    for part, state in zip(resumed, torch.load(io.BytesIO(file.getvalue())), strict=True):
        part.load_state_dict(state)
    train(original, optimizer, 2, steps=2)
    train(*resumed, 2, steps=2)
    torch.testing.assert_close(resumed[0].state_dict(), original.state_dict(), rtol=0, atol=0)


def test_the_centre_is_the_mean_and_leaves_the_replicas_alone():
    replicated = gsa.ReplicatedModel(lambda: nn.Sequential(nn.Dropout(), *network()))
    before, random_state = copy.deepcopy(replicated.state_dict()), torch.get_rng_state()
    rows = torch.randn(1000, 4, generator=torch.Generator().manual_seed(1))
    rows = rows[rows[:, 0].argsort()] * 3 + 1  # sorted, as by label
    with torch.inference_mode():
        center = replicated.center(rows.double().numpy(), batch_size=128)
    weights = torch.stack([replica[1].weight for replica in replicated.replicas])
    torch.testing.assert_close(center[1].weight, weights.mean(0))
    hidden = center[1](rows).detach()
    torch.testing.assert_close(center[2].running_mean, hidden.mean(0))
    torch.testing.assert_close(center[2].running_var, hidden.var(0), rtol=0.02, atol=0)
    assert center[2].momentum == 0.1
    assert not any(module.training for module in center.modules())
    assert not center[1].weight.is_inference()
    assert all(module.training for module in replicated.modules())
    assert torch.equal(torch.get_rng_state(), random_state)
    torch.testing.assert_close(replicated.state_dict(), before, rtol=0, atol=0, equal_nan=True)


def test_a_frozen_shared_backbone_and_infinite_buffers_stay_exact():
    backbone = nn.Linear(4, 4).requires_grad_(False)
    backbone.register_buffer("mask", torch.tensor([0, -torch.inf]))
    replicated = gsa.ReplicatedModel(lambda: nn.Sequential(backbone, nn.Linear(4, 1)))
    replicated.coupling().backward()
    torch.testing.assert_close(
        replicated.center()[0].state_dict(), backbone.state_dict(), rtol=0, atol=0
    )


def test_the_centre_keeps_the_statistics_of_a_frozen_backbone():
    pretrained = nn.BatchNorm1d(4).requires_grad_(False).eval()
    pretrained.running_mean += 5
    replicated = gsa.ReplicatedModel(lambda: nn.Sequential(copy.deepcopy(pretrained), network()))
    center = replicated.center(X)
    assert center[0].running_mean.tolist() == [5] * 4
    hidden = center[1][0](center[0](X))
    torch.testing.assert_close(center[1][1].running_mean, hidden.mean(0))


class RandomFeatures(nn.Linear):
    def __init__(self):
        super().__init__(8, 1)
        self.register_buffer("projection", torch.randn(4, 8))

    def forward(self, x):
        return super().forward((x @ self.projection).cos())


@pytest.mark.parametrize(
    "make", [RandomFeatures, lambda: nn.utils.parametrizations.spectral_norm(nn.Linear(4, 2))]
)
def test_the_centre_of_equal_weights_is_each_replica_whatever_the_buffers(make):
    replicated = gsa.ReplicatedModel(make)
    first, *others = replicated.replicas
    for replica in others:
        vector = nn.utils.parameters_to_vector(first.parameters())
        nn.utils.vector_to_parameters(vector, replica.parameters())
    for name, buffer in others[0].named_buffers():
        buffer *= -1 if name.endswith(("_u", "_v")) else 1
    for replica in replicated.eval().replicas:
        torch.testing.assert_close(replicated.center()(X), replica(X))


def test_half_precision_and_pickling_keep_the_schedule():
    replicated = gsa.ReplicatedModel(network, gamma=1e-9).half()
    replicated.step()
    assert pickle.loads(pickle.dumps(replicated)).gamma == replicated.gamma > 1e-9
    assert replicated.coupling() > 0


def seeded():
    torch.manual_seed(1)
    return network()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gsa.ReplicatedModel(network()), "pass a function"),
        (lambda: gsa.ReplicatedModel(lambda: 3), "must return an nn.Module"),
        (lambda: gsa.ReplicatedModel(nn.ReLU), "with parameters"),
        (lambda: gsa.ReplicatedModel(lambda: nn.LazyLinear(3)), "lazy"),
        (lambda: gsa.ReplicatedModel(network, 1), "at least 2"),
        (lambda: gsa.ReplicatedModel(([network()] * 3).pop), "shares"),
        (lambda: gsa.ReplicatedModel([network(), nn.Linear(4, 1)].pop, 2), "architectures"),
        (lambda: gsa.ReplicatedModel(lambda: network().requires_grad_(False)), "freezes"),
        (lambda: gsa.ReplicatedModel(seeded).coupling(), "identical"),
        (lambda: gsa.ReplicatedModel(network).coupling(-1.0), "gamma="),
        (lambda: gsa.ReplicatedModel(network)(X), "center"),
        (lambda: gsa.ReplicatedModel(network).center(X * torch.nan), "NaN"),
    ],
)
def test_refusals(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
