"""Images as a model takes them: uint8 RGB, resized to a square without distortion."""

import numpy as np
from PIL import Image

from axis_jax.errors import AxisError


def as_rgb(image: object, name: str) -> np.ndarray:
    """uint8 `[height, width, 3]` from that, from channels first, or from floats on [0, 1]."""
    pixels = np.asarray(image)
    if pixels.ndim == 3 and pixels.shape[0] == 3 and pixels.shape[2] != 3:
        pixels = pixels.transpose(1, 2, 0)
    if pixels.ndim != 3 or pixels.shape[2] != 3 or not pixels.size:
        raise AxisError(f"'{name}' must be an RGB image, [height, width, 3]; its shape is {list(pixels.shape)}.")
    if pixels.dtype == np.uint8:
        return pixels
    top = {"f": 1, "i": 255, "u": 255}.get(pixels.dtype.kind)
    if top is None or not (pixels.min() >= 0 and pixels.max() <= top):
        raise AxisError(f"'{name}' must hold integers from 0 to 255, or floats from 0 to 1.")
    return (pixels * (255 // top)).astype(np.uint8)


def scale_to(picture: Image.Image, size: int, antialias: bool = True) -> np.ndarray:
    """Scales the longer side to `size`, bilinearly. openpi resizes with antialiasing and LeRobot without."""
    (width, height), bilinear = picture.size, Image.Resampling.BILINEAR
    ratio = max(width / size, height / size)
    new = max(int(width / ratio), 1), max(int(height / ratio), 1)
    if antialias:
        return np.asarray(picture.resize(new, bilinear))
    stretch = width / new[0], 0, 0, 0, height / new[1], 0
    return np.asarray(picture.transform(new, Image.Transform.AFFINE, stretch, bilinear))


def pad_square(image: np.ndarray, size: int) -> np.ndarray:
    """Centres an image on black."""
    height, width = image.shape[:2]
    if height == width == size:
        return image
    square, top, left = np.zeros((size, size, 3), np.uint8), (size - height) // 2, (size - width) // 2
    square[top : top + height, left : left + width] = image
    return square


def fit_square(image: np.ndarray, size: int, antialias: bool = True) -> np.ndarray:
    """Scaled and padded, as the frame cache does it for training."""
    if image.shape[:2] == (size, size):
        return image
    return pad_square(scale_to(Image.fromarray(image), size, antialias), size)
