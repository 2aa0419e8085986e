"""TensorFlow's own operators, and Keras's norms on them."""

import keras
import tensorflow as tf

ARRAYS = "tensorflow"


def softmax(x: tf.Tensor, dim: int) -> tf.Tensor:
    return tf.nn.softmax(x, dim)


def log_softmax(x: tf.Tensor, dim: int) -> tf.Tensor:
    return tf.nn.log_softmax(x, dim)


def cross_entropy(x: tf.Tensor, target: tf.Tensor, reduction: str = "mean") -> tf.Tensor:
    loss = (
        tf.nn.softmax_cross_entropy_with_logits
        if target.dtype.is_floating
        else tf.nn.sparse_softmax_cross_entropy_with_logits
    )
    losses = loss(labels=target, logits=x)
    return {"none": tf.identity, "sum": tf.reduce_sum, "mean": tf.reduce_mean}[reduction](losses)


def logsumexp(x: tf.Tensor, dim: list[int], keepdim: bool = False) -> tf.Tensor:
    return tf.reduce_logsumexp(x, dim, keepdim)


def sum(x: tf.Tensor, dim: list[int], keepdim: bool = False) -> tf.Tensor:
    return tf.reduce_sum(x, dim, keepdim)


def layer_norm(
    x: tf.Tensor, normalized_shape: list[int], weight: tf.Tensor, bias: tf.Tensor, eps: float = 1e-5
) -> tf.Tensor:
    return keras.ops.layer_normalization(x, weight, bias, epsilon=eps)


def rms_norm(x: tf.Tensor, normalized_shape: list[int], weight: tf.Tensor, eps: float) -> tf.Tensor:
    return keras.ops.rms_normalization(x, weight, epsilon=eps)
