"""TensorFlow's softmax and log_softmax as a candidate. The gradients come from its tape."""

import tensorflow as tf

ARRAYS = "tensorflow"


def softmax(x: tf.Tensor, dim: int) -> tf.Tensor:
    return tf.nn.softmax(x, axis=dim)


def log_softmax(x: tf.Tensor, dim: int) -> tf.Tensor:
    return tf.nn.log_softmax(x, axis=dim)
