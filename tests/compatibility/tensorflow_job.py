"""Keras's `fit` of a small convolutional model on TensorFlow, against the CPU."""

import keras
import numpy
import tensorflow

assert tensorflow.config.list_physical_devices("GPU")
random = numpy.random.default_rng(1)
images, labels = random.standard_normal((16, 12, 12, 3), dtype=numpy.float32), random.integers(2, size=16)


def fit(device):
    """Gives the loss of each epoch, and the change of the weights."""
    with tensorflow.device(device):
        keras.utils.set_random_seed(1)
        # XLA times every candidate for each convolution and larger product, which is most of an emulated run.
        layers = [keras.layers.Conv2D(4, 3, activation="relu"), keras.layers.MaxPooling2D()]
        layers += [keras.layers.GlobalAveragePooling2D(), keras.layers.Dense(2)]
        model = keras.Sequential([keras.Input(images.shape[1:]), *layers])
        model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
        assert all(device in weights.value.device for weights in model.weights)
        before = numpy.concatenate(model.get_weights(), axis=None)
        losses = model.fit(images, labels, batch_size=8, epochs=2, shuffle=False, verbose=0).history["loss"]
        return numpy.array(losses), numpy.concatenate(model.get_weights(), axis=None) - before


found, expected = fit("GPU:0"), fit("CPU:0")
errors = [numpy.linalg.norm(a - b) / numpy.linalg.norm(b) for a, b in zip(found, expected, strict=True)]
print(f"losses {found[0]}, and on the CPU {expected[0]}; relative errors {errors}")
# By default TensorFlow lets a GPU cut the factors of a product to TF32's 10 bits.
assert errors[0] < 1e-3 and errors[1] < 3e-2 and found[0][1] < found[0][0]
