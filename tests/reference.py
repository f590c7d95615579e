"""The papers' equations in float64 NumPy, sharing no code with the library."""

import numpy as np
from scipy.special import expit as sigmoid
from scipy.special import softmax


def _gaussian(a, z, u):
    mu = a[0] * sigmoid(a[1] * u + a[2]) + a[3] * u + a[4]
    v = a[5] * sigmoid(a[6] * u + a[7]) + a[8] * u + a[9]
    return (z - mu) * v + mu


def _sigmoid(a, z, u):
    inner = a[5] + a[6] * z + a[7] * u + a[8] * z * u
    return a[0] + a[1] * z + a[2] * u + a[3] * z * u + a[4] * sigmoid(inner)


def _additive(a, z, u):
    return a[0] + a[1] * z + a[2] * u + a[3] * sigmoid(a[4] + a[5] * z + a[6] * u)


def _mlp(a, z, u):
    total = a[20]
    for b, wz, wu, wzu, out in a[:20].reshape(4, 5, -1):
        hidden = b + wz * z + wu * u + wzu * z * u
        total = total + out * np.maximum(hidden, 0.1 * hidden)
    return total


COMBINATORS = {
    "gaussian": _gaussian,
    "sigmoid": _sigmoid,
    "additive": _additive,
    "mlp": _mlp,
}


def noise(shape):
    """Stands in for a draw: each shape has its own fixed values."""
    return np.random.default_rng(list(shape)).normal(size=shape)


def _moments(z):
    return z.mean(axis=0), np.sqrt(z.var(axis=0) + 1e-10)


def _batchnorm(z):
    mean, deviation = _moments(z)
    return (z - mean) / deviation


def _encoder(p, x, std):
    h = x + std * noise(x.shape)
    z, moments = [h], [(0, 1)]
    for level in range(1, p["levels"] + 1):
        pre = h @ p["W", level]
        moments.append(_moments(pre))
        z.append(_batchnorm(pre) + std * noise(pre.shape))
        shifted = z[-1] + p["beta", level]
        h = (
            softmax(p["gamma"] * shifted, 1)
            if level == p["levels"]
            else np.maximum(shifted, 0)
        )
    return h, z, moments


def _cross_entropy(probabilities, y):
    return -np.log(probabilities[np.arange(len(y)), y]).mean()


def ladder_cost(p, x_labeled, y, x, std, weights, combinator, normalization):
    """Algorithm 1, with means over units."""
    cost = _cross_entropy(_encoder(p, x_labeled, std)[0], y)
    h_tilde, z_tilde, corrupted = _encoder(p, x, std)
    _, z, clean = _encoder(p, x, 0)
    z_hat = None
    for level in range(p["levels"], np.flatnonzero(weights)[0] - 1, -1):
        u = _batchnorm(h_tilde if z_hat is None else z_hat @ p["V", level])
        z_hat = COMBINATORS[combinator](p["a", level], z_tilde[level], u)
        mean, deviation = (clean if normalization == "clean" else corrupted)[level]
        cost += weights[level] * np.mean(((z_hat - mean) / deviation - z[level]) ** 2)
    return cost


def dnnuo_cost(p, x_labeled, y, x, targets, weight):
    """Equation 2."""
    h_labeled, h = (np.tanh(rows @ p["W1"] + p["b1"]) for rows in (x_labeled, x))
    supervised = _cross_entropy(softmax(h_labeled @ p["W2"] + p["b2"], 1), y)
    return supervised + weight / 2 * np.sum((h @ p["T"] + p["t"] - targets) ** 2) / len(
        x
    )


def dnnuo_hidden_gradient(p, x, y, targets, weight):
    """Equation 3: the gradient at the tapped layer's output."""
    h = np.tanh(x @ p["W1"] + p["b1"])
    error = softmax(h @ p["W2"] + p["b2"], 1) - np.eye(len(p["b2"]))[y]
    return (
        error @ p["W2"].T + weight * (h @ p["T"] + p["t"] - targets) @ p["T"].T
    ) / len(x)


def numerical_gradient(cost, values):
    """Central differences of `cost()`, which reads `values` in place."""
    gradient = np.zeros_like(values)
    for index in np.ndindex(values.shape):
        for sign in 1, -1:
            values[index] += sign * 1e-6
            gradient[index] += sign * cost() / 2e-6
            values[index] -= sign * 1e-6
    return gradient
