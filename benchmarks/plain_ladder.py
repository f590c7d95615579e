"""The ladder as one would first write it in Keras 3: the yardstick for speed."""

import itertools

import keras
from keras import ops

from dnnuo_tf.layers.mirror import fan_in_normal


def normalize(z):
    mean, variance = ops.moments(z, axes=[0])
    deviation = ops.sqrt(variance + 1e-10)
    return (z - mean) / deviation, mean, deviation


class PlainLadder(keras.Model):
    """To spare its step any cost, it keeps no statistics for inference."""

    def __init__(self, widths, weights):
        super().__init__()
        pairs = list(itertools.pairwise(widths))
        self.up = [self.kernel(pair) for pair in pairs]
        self.down = [self.kernel(pair[::-1]) for pair in pairs]
        self.beta = [
            self.add_weight(shape=(n,), initializer="zeros") for n in widths[1:]
        ]
        self.gamma = self.add_weight(shape=(widths[-1],), initializer="ones")
        self.a = [
            [
                self.add_weight(
                    shape=(n,), initializer="ones" if i in (1, 6) else "zeros"
                )
                for i in range(10)
            ]
            for n in widths
        ]
        self.costs, self.noise = weights, keras.random.SeedGenerator(0)

    def kernel(self, shape):
        return self.add_weight(shape=shape, initializer=fan_in_normal())

    def classify(self, x, training_rows):
        """Returns class numbers, normalising by the statistics of `training_rows`."""
        levels = self.encode(training_rows, noisy=False)[1][1:]
        for kernel, beta, level in zip(self.up, self.beta, levels, strict=True):
            _, mean, deviation = level
            z = (ops.matmul(x, kernel) - mean) / deviation + beta
            x = ops.relu(z)
        return ops.convert_to_numpy(ops.argmax(self.gamma * z, axis=1))

    def encode(self, x, noisy):
        def corrupt(z):
            return (
                z + keras.random.normal(ops.shape(z), stddev=0.3, seed=self.noise)
                if noisy
                else z
            )

        h = corrupt(x)
        levels = [(h, 0, 1)]
        for kernel, beta in zip(self.up, self.beta, strict=True):
            z, mean, deviation = normalize(ops.matmul(h, kernel))
            z = corrupt(z)
            levels.append((z, mean, deviation))
            top = len(levels) > len(self.up)
            h = ops.softmax(self.gamma * (z + beta)) if top else ops.relu(z + beta)
        return h, levels

    def call(self, batch):
        estimate, corrupted = self.encode(batch["unlabeled"], noisy=True)
        _, clean = self.encode(batch["unlabeled"], noisy=False)
        for level in reversed(range(len(clean))):
            if level < len(self.down):
                estimate = ops.matmul(estimate, self.down[level])
            u, a = normalize(estimate)[0], self.a[level]
            mu = a[0] * ops.sigmoid(a[1] * u + a[2]) + a[3] * u + a[4]
            v = a[5] * ops.sigmoid(a[6] * u + a[7]) + a[8] * u + a[9]
            estimate = (corrupted[level][0] - mu) * v + mu
            z, mean, deviation = clean[level]
            self.add_loss(
                self.costs[level]
                * ops.mean(ops.square((estimate - mean) / deviation - z))
            )
        return self.encode(batch["labeled"], noisy=True)[0]
