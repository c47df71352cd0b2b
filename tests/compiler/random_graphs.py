"""Seeded graphs with awkward shapes and extreme scales."""

import math

from benchmarks.tflite_builder import Builder

MAX_VALUES = 12_000
CHANNELS = (1, 2, 3, 4, 5, 8, 8, 12, 16, 18, 36, 72)


def random_graph(seed):
    b = Builder((1,), seed=seed, wild=seed % 2 == 1)
    rng = b.rng

    def pick(*options):
        return options[rng.integers(len(options))]

    def activation():
        return pick(None, "relu", "relu", "relu6", "relu1" if b.wild else None)

    def window(x, padding, *, dilates=True):
        size = [pick(1, 2, 3, 3, 4, 5), pick(1, 2, 3, 3, 7)]
        dilation = [pick(1, 1, 1, 2, 3) if dilates else 1 for _ in size]
        for i, length in enumerate(x.shape[1:3]):
            if padding == "valid" and (size[i] - 1) * dilation[i] >= length:
                size[i], dilation[i] = length, 1
        return size, (pick(1, 1, 1, 2, 3), pick(1, 1, 2)), dilation

    def conv(x, depthwise=False):
        padding, channels = pick("same", "valid"), x.shape[3]
        size, stride, dilation = window(x, padding)
        groups = pick(1, 1, *[g for g in (2, 3, channels) if channels % g == 0])
        outputs = channels * pick(1, 1, 1, 2, 3) if depthwise else groups * pick(*CHANNELS[:9])
        return b.conv(
            x, outputs, size, stride, dilation=dilation, padding=padding, groups=groups,
            activation=activation(), depthwise=depthwise, per_channel=rng.random() < 0.8,
        )  # fmt: skip

    def three_by_three(x):
        x = b.conv(x, pick(8, 12, 16, 32), (1, 1), activation=activation())
        size = pick((3, 3), (3, 3), (3, 1), (1, 3))
        padding = pick("same", "valid") if min(x.shape[1:3]) > 2 else "same"
        return b.conv(x, pick(13, 16, 24), size, padding=padding, activation=activation())

    def pooled(x):
        x = pick(three_by_three, conv)(x)
        x = b.unary(x, "LEAKY_RELU") if rng.random() < 0.3 else x
        size = [min(pick(1, 2, 2, 2, 3, 4), length) for length in x.shape[1:3]]
        return b.pool(x, "MAX_POOL_2D", size, None, pick("valid", "valid", "same"), activation())

    def pool(x):
        padding = pick("same", "valid")
        size, stride, _ = window(x, padding, dilates=False)
        return b.pool(
            x, pick("MAX_POOL_2D", "AVERAGE_POOL_2D"), size, stride, padding, activation()
        )

    def residual(x):
        y = b.conv(x, x.shape[3], activation=activation(), depthwise=rng.random() < 0.5)
        return b.binary(pick("ADD", "ADD", "MUL"), *pick((x, y), (y, x), (y, y)), activation())

    def gate(x):
        y = b.reduce(
            x, pick("MEAN", "REDUCE_MAX"), pick([1, 2], [1], [2], [-1], [1, 3], [2, 3]), True
        )
        return b.binary(pick("ADD", "MUL"), *pick((x, y), (b.unary(y, "LOGISTIC"), x)))

    def with_constant(x):
        shape = pick((), x.shape[3:], x.shape, (1, x.shape[1], 1, 1))
        return b.binary(pick("ADD", "MUL"), x, b.constant(shape), activation())

    def branches(x):
        axis = pick(1, 2, 3, -1)
        y = b.conv(x, pick(1, 4, 7) if axis in (3, -1) else x.shape[3], activation=activation())
        return b.concatenate(pick([x, y], [y, x, y]), axis)

    def pad(x):
        amounts = [(0, 0), *rng.integers(0, 4, (2, 2)), pick((0, 0), (0, 0), (1, 2))]
        return pick(conv, lambda y: y)(b.pad(x, amounts))

    def reshape(x):
        _, height, width, channels = x.shape
        shapes = (width, height, channels), (1, -1, channels), (height, 1, -1), (-1, 1, channels)
        return b.reshape(x, (1, *pick(*shapes)))

    def unary(x):
        return b.unary(x, pick("RELU", "RELU6", "LEAKY_RELU", "LOGISTIC"))

    def dense(x):
        options = {"per_channel": rng.random() < 0.6, "bias": rng.random() < 0.7}
        return b.dense(x, pick(3, 8, 10, 16, 33), activation(), **options)

    def depthwise(x):
        return conv(b.conv(x, pick(4, 8, 20, 6), (1, 1)) if rng.random() < 0.7 else x, True)

    height, width = pick((1, 61), (37, 1), (9, 14), (16, 16), (21, 7), (5, 33), (2, 3))
    b.input = x = b.value((1, height, width, pick(*CHANNELS)), 0.05)
    steps = conv, three_by_three, pooled, depthwise, pool, residual, gate, with_constant
    steps += branches, pad, reshape, unary, dense, conv, pooled, depthwise
    for _ in range(rng.integers(2, 6)):
        if math.prod(x.shape) < MAX_VALUES and x.shape[3] < 200:
            x = pick(*steps)(x)
    ending = rng.random()
    if ending < 0.2 and math.prod(x.shape) < MAX_VALUES:
        x = dense(b.reshape(x, (1, -1)))
    elif ending < 0.3:
        x = dense(b.reduce(x, pick("MEAN", "REDUCE_MAX")))
    elif ending < 0.4:
        x = b.pool(x, pick("MAX_POOL_2D", "AVERAGE_POOL_2D"), x.shape[1:3])
    if rng.random() < 0.15 and x.shape[-1] < 200:
        x = b.unary(x, "SOFTMAX")
    return b.finish(x)
