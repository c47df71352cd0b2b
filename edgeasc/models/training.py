"""One training from end to end: examples, a float network, its int8 form and their scores."""

import math
import threading
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.typing import NDArray
from scipy.special import softmax

from edgeasc import storage
from edgeasc.classifier import NETWORK, save_classifier
from edgeasc.data.dataset import Dataset
from edgeasc.evaluation import protocols
from edgeasc.evaluation.results import Precision, Results
from edgeasc.models.examples import Examples, segment_features
from edgeasc.models.features import Features, Floats, PcmMap
from edgeasc.models.fit import fit, logits_function
from edgeasc.models.networks import build_network
from edgeasc.models.quantize import CALIBRATION_EXAMPLES, quantize, require_int8
from edgeasc.models.runtime import explaining_memory, seeded
from edgeasc.models.transfer import load_starting_weights, save_weights
from edgeasc.recipe import Recipe
from firmware_gen.compiler.compile import compile_model
from firmware_gen.library.host import HostClassifier
from firmware_gen.library.spec import ClassifierSpec

WEIGHTS = "weights.npz"
_CURVE_CLIPS = 256


@explaining_memory()
def train(
    recipe: Recipe,
    dataset: Dataset,
    out: Path,
    *,
    checkpoint: Path,
    thorough: bool = True,
    quiet_seconds: float = 0,
    deadline: float = math.inf,
) -> Results:
    """Train, quantize and score a classifier, and write it and its results into `out`.

    Without `thorough`, each clip has one random window, and no other gains are tried. `fit`
    explains the other options.
    """
    quantize.start()
    features = Features(recipe)
    network = new_network(recipe, len(dataset.labels))
    if features.frontend and recipe.network.architecture not in ("compact", "paper"):
        compile_model(untrained_model(network), cpu="portable")  # refuse before the long work
    if recipe.training.starting_weights:
        load_starting_weights(network, recipe.training.starting_weights)
    examples = Examples(dataset, features)
    held_out = dataset.part("validation")
    watched = held_out[:: -(-len(held_out) // _CURVE_CLIPS)]
    inputs = examples.inputs(segment_features(dataset, watched, features))
    curve, seconds = fit(
        network,
        examples,
        recipe.training,
        validation=(inputs, dataset.targets(watched)),
        checkpoint=checkpoint,
        quiet_seconds=quiet_seconds,
        deadline=deadline,
    )
    model = quantize(network, examples.calibration(CALIBRATION_EXAMPLES)[0])

    spec = None
    if features.frontend:
        require_int8(model)
        spec = ClassifierSpec(
            model=model,
            frontend=features.frontend,
            samples=dataset.clip_samples,
            normalisation=examples.normalisation,
            labels=dataset.labels,
            synthetic=dataset.synthetic,
        )
    extract, logits = features.of(), logits_function(network)
    scorers: dict[Precision, PcmMap] = {
        "float": lambda pcm: softmax(logits(examples.inputs(extract(pcm))), axis=1),
        "int8": _device_scorer(spec) if spec else _host_scorer(model, extract),
    }
    windows = protocols.WINDOWS if thorough else 1
    validation = protocols.score_clips(dataset, held_out, scorers, recipe.segment, windows=windows)
    protocols.check_quantization(validation)
    test = dataset.part("test")
    results = Results(
        labels=dataset.labels,
        synthetic=dataset.synthetic,
        parameters=network.count_params(),
        model_bytes=len(model),
        training_clips=len(examples.clips),
        training_seconds=round(seconds, 2),
        curve=curve,
        validation=validation,
        test=protocols.score_clips(dataset, test, scorers, recipe.segment, windows=windows),
        gains=protocols.gain_curve(dataset, test, scorers["int8"]) if thorough and spec else (),
    )
    if spec:
        threshold = protocols.unsure_threshold(validation, len(dataset.labels))
        save_classifier(out, msgspec.structs.replace(spec, unsure_below=threshold))
    else:
        storage.write_bytes(out / NETWORK, model)
    save_weights(network, out / WEIGHTS)
    results.save(out)
    return results


def new_network(recipe: Recipe, classes: int) -> Any:
    """Build the recipe's network. Its weights and its layers' names follow from the seed alone."""
    with seeded(recipe.training.seed), explaining_memory():
        return build_network(recipe.network, (*Features(recipe).shape, 1), classes)


def untrained_model(network: Any) -> bytes:
    """Convert a network before training, to learn whether a board can run it and at what cost.

    Weights that start at zero are lent other values. Without them, the signal of a deep network
    can fade to nothing, and the converter drops biases that the trained network will have.
    """
    rng = np.random.default_rng(0)
    zeros = [weight for weight in network.trainable_variables if not weight.numpy().any()]
    for weight in zeros:
        weight.assign(rng.uniform(0.05, 0.5, weight.shape))
    model = quantize(network, rng.standard_normal((4, *network.input_shape[1:]), np.float32))
    for weight in zeros:
        weight.assign(np.zeros(weight.shape))
    require_int8(model)
    return model


def _device_scorer(spec: ClassifierSpec) -> PcmMap:
    """Score with the board's own C."""
    classifier = HostClassifier(spec)
    return lambda pcm: _probabilities(classifier.scores(classifier.features(pcm)))


def _host_scorer(model: bytes, extract: PcmMap) -> PcmMap:
    """Score with LiteRT, for models that no board runs."""
    plain = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(model_content=model, experimental_op_resolver_type=plain)
    interpreter.allocate_tensors()
    (into,), (out,) = interpreter.get_input_details(), interpreter.get_output_details()
    scale, zero_point = into["quantization"]
    turn = threading.Lock()

    def score(pcm: NDArray[np.int16]) -> Floats:
        images = np.clip(np.rint(extract(pcm) / scale) + zero_point, -128, 127).astype(np.int8)
        scores = []
        with turn:
            for image in images:
                interpreter.set_tensor(into["index"], image.reshape(into["shape"]))
                interpreter.invoke()
                scores.append(interpreter.get_tensor(out["index"])[0])
        return _probabilities(np.array(scores))

    return score


def _probabilities(scores: NDArray[np.int8]) -> Floats:
    return np.divide(scores + np.float32(128), 256, dtype=np.float32)
