"""Networks of the kinds that people deploy, with seeded weights."""

from benchmarks.tflite_builder import Builder


def _classifier(b, x, classes=10) -> bytes:
    return b.finish(b.unary(b.dense(x, classes), "SOFTMAX"))


def plain_stack() -> bytes:
    b = Builder((1, 64, 40, 1))
    x = b.input
    for channels in (8, 16, 32):
        x = b.pool(b.conv(x, channels), "MAX_POOL_2D")
    return _classifier(b, b.reduce(b.conv(x, 64), "MEAN"))


def strided_stack() -> bytes:
    b = Builder((1, 48, 48, 3))
    x = b.input
    for channels, size in ((12, 5), (24, 3), (48, 3)):
        x = b.conv(x, channels, (size, size), (2, 2))
    return _classifier(b, b.dense(b.reshape(x, (1, -1)), 32, "relu"))


def wide_windows() -> bytes:
    b = Builder((1, 20, 20, 4))
    x = b.pool(b.conv(b.input, 32), "MAX_POOL_2D")
    x = b.pool(b.conv(x, 64, (5, 5)), "MAX_POOL_2D")
    return _classifier(b, b.reduce(b.conv(x, 64, (5, 5)), "MEAN"))


def odd_channels() -> bytes:
    b = Builder((1, 45, 37, 1))
    x = b.input
    for channels in (10, 18, 30):
        x = b.pool(b.conv(b.conv(x, channels), channels), "MAX_POOL_2D")
    return _classifier(b, b.reduce(x, "MEAN"), 7)


def resnet8() -> bytes:
    b = Builder((1, 32, 32, 3))
    x = b.conv(b.input, 16)
    for channels, stride in ((16, (1, 1)), (32, (2, 2)), (64, (2, 2))):
        y = b.conv(b.conv(x, channels, stride=stride), channels, activation=None)
        skip = x if stride == (1, 1) else b.conv(x, channels, (1, 1), stride, activation=None)
        x = b.binary("ADD", skip, y, "relu")
    return _classifier(b, b.reshape(b.pool(x, "AVERAGE_POOL_2D", (8, 8)), (1, -1)))


def inverted_residuals() -> bytes:
    b = Builder((1, 64, 40, 1))
    x = b.conv(b.input, 16, stride=(2, 2), activation="relu6")
    for channels, stride in ((16, 1), (24, 2), (24, 1), (32, 2), (32, 1)):
        wide = 4 * x.shape[3]
        y = b.conv(x, wide, (1, 1), activation="relu6")
        y = b.conv(y, wide, stride=(stride, stride), activation="relu6", depthwise=True)
        y = b.conv(y, channels, (1, 1), activation=None)
        x = b.binary("ADD", x, y) if stride == 1 else y
    return _classifier(b, b.reduce(x, "MEAN"))


def mobilenet() -> bytes:
    b = Builder((1, 96, 96, 3))
    x = b.conv(b.input, 8, stride=(2, 2))
    stages = [(16, 1), (32, 2), (32, 1), (64, 2), (64, 1), (128, 2), *[(128, 1)] * 5]
    for channels, stride in [*stages, (256, 2), (256, 1)]:
        x = b.conv(x, x.shape[3], stride=(stride, stride), depthwise=True)
        x = b.conv(x, channels, (1, 1))
    return _classifier(b, b.reduce(x, "MEAN"), 2)


def one_dimensional() -> bytes:
    b = Builder((1, 400, 13))
    x = b.reshape(b.input, (1, 1, 400, 13))
    for channels, length in ((32, 5), (32, 3), (48, 9)):
        x = b.pool(b.conv(x, channels, (1, length)), "MAX_POOL_2D", (1, 2))
    return _classifier(b, b.reduce(b.reshape(x, (1, -1, 48)), "MEAN", [1]))


def dilated_residuals() -> bytes:
    b = Builder((1, 1, 256, 16))
    x = b.conv(b.input, 48, (1, 1))
    for dilation in (1, 2, 4, 8, 16):
        x = b.binary("ADD", x, b.conv(x, 48, (1, 5), dilation=(1, dilation)))
    return _classifier(b, b.reduce(x, "MEAN"))


def raw_audio() -> bytes:
    b = Builder((1, 1, 16000, 1))
    x = b.conv(b.input, 16, (1, 64), (1, 16))
    for channels in (16, 32):
        x = b.conv(b.pool(x, "MAX_POOL_2D", (1, 4)), channels, (1, 3))
    return _classifier(b, b.reduce(x, "REDUCE_MAX"))


def autoencoder() -> bytes:
    b = Builder((1, 640))
    x = b.input
    for width in (128, 128, 128, 128, 8, 128, 128, 128, 128):
        x = b.dense(x, width, "relu")
    return b.finish(b.dense(x, 640))


def perceptron() -> bytes:
    b = Builder((1, 250))
    return _classifier(b, b.dense(b.dense(b.input, 64, "relu"), 32, "relu"))


NETWORKS = {
    build.__name__: build
    for build in (
        plain_stack,
        strided_stack,
        wide_windows,
        odd_channels,
        resnet8,
        inverted_residuals,
        mobilenet,
        one_dimensional,
        dilated_residuals,
        raw_audio,
        autoencoder,
        perceptron,
    )
}
