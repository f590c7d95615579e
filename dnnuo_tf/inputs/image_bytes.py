"""Reads an image file's bytes inside a SavedModel, as `read_image` reads the file."""

from typing import Any

# The start of the EXIF entry for orientation, in each byte order.
_ORIENTATION = (
    b"\x01\x12\x00\x03\x00\x00\x00\x01\x00",
    b"\x12\x01\x03\x00\x01\x00\x00\x00",
)
_LUMA = [[0.299], [0.587], [0.114]]


def decode_images(files: Any, shape: tuple[int, ...]) -> Any:
    """Returns float32 images of `shape`: upright, and on white where transparent."""
    import tensorflow as tf

    def decode(file: Any) -> Any:
        image = tf.cond(tf.io.is_jpeg(file), lambda: _jpeg(file), lambda: _png(file))
        image = tf.ensure_shape(image, (None, None, 3))
        image = tf.image.resize(_upright(image, file), shape[:2], antialias=True)
        return tf.round(image @ tf.constant(_LUMA) if shape[2] == 1 else image)

    return tf.map_fn(decode, files, fn_output_signature=tf.TensorSpec(shape, "float32"))


def _jpeg(file: Any) -> Any:
    import tensorflow as tf

    return tf.io.decode_jpeg(file, 3, dct_method="INTEGER_ACCURATE")


def _png(file: Any) -> Any:
    import tensorflow as tf

    colour, alpha = tf.split(tf.cast(tf.io.decode_png(file, 4), "float32"), [3, 1], -1)
    return tf.cast(tf.round(255 + (colour - 255) * alpha / 255), "uint8")


def _upright(image: Any, file: Any) -> Any:
    import tensorflow as tf

    head, turn = tf.strings.substr(file, 0, 1 << 16), tf.constant(0, "uint8")
    for start in _ORIENTATION:
        rest = tf.concat([tf.strings.split(head, start, maxsplit=1), [""]], 0)[1]
        turn = tf.maximum(turn, tf.io.decode_raw(rest, "uint8", fixed_length=1)[0])

    def when(turns: list[int], change: Any, image: Any) -> Any:
        applies = tf.reduce_any(turn == tf.constant(turns, "uint8"))
        return tf.cond(applies, lambda: change(image), lambda: image)

    image = when([5, 6, 7, 8], lambda a: tf.transpose(a, (1, 0, 2)), image)
    image = when([2, 3, 6, 7], lambda a: a[:, ::-1], image)
    return when([3, 4, 7, 8], lambda a: a[::-1], image)
