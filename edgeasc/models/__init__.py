"""Networks, training and quantization: the only package that imports TensorFlow."""
