"""A blur and a histogram of a picture of bytes. It writes blurred.png."""

import numpy as np
from scipy import ndimage  # the `examples` extra

import pywgsl
from pywgsl import (
    Array,
    Array3D,
    atomic_add,
    barrier,
    cdiv,
    clamp,
    kernel,
    local_id,
    shared,
    threads,
    u8,
    u32,
    workgroups,
)

WEIGHTS = (1, 2, 1)


@kernel
def blur(image: Array3D[u8], out: Array3D[u8]) -> None:
    """A binomial filter, with the edge repeated. Bytes load as ints, so nothing overflows."""
    height, width, _ = image.shape
    assert out.shape == image.shape and height > 0 and width > 0
    for y, x, channel in threads(image.shape):
        total = 0
        for dy, vertical in enumerate(WEIGHTS, -1):
            row = image[clamp(y + dy, 0, height - 1)]
            for dx, horizontal in enumerate(WEIGHTS, -1):
                total += vertical * horizontal * row[clamp(x + dx, 0, width - 1), channel]
        out[y, x, channel] = (total + 8) // 16


@kernel
def histogram(values: Array[u8], counts: Array[u32]) -> None:
    """Each workgroup counts in shared memory first, so that few threads meet at a counter."""
    partial = shared(u32, 256)
    groups = cdiv(len(values), 256 * 64)
    for group in workgroups(groups, size=256):
        t = local_id()
        for i in range(group * 256 * 64 + t, min((group + 1) * 256 * 64, len(values)), 256):
            atomic_add(partial, values[i], 1)
        barrier()
        atomic_add(counts, t, partial[t])


def main(size: int = 1024) -> None:
    y, x, channel = np.ogrid[:size, :size, :3]
    picture = ((x * (channel + 1) ^ y * 2) % 256).astype(u8)
    image, out, counts = pywgsl.asarray(picture), pywgsl.empty_like(picture), pywgsl.zeros(256, u32)

    blur(image, out)
    weights = np.outer(WEIGHTS, WEIGHTS)[..., None]
    expected = (ndimage.convolve(picture.astype(int), weights, mode="nearest") + 8) // 16
    np.testing.assert_array_equal(out.numpy(), expected)
    pywgsl.show(out, save="blurred.png")

    histogram(out.reshape(-1), counts)
    np.testing.assert_array_equal(counts.numpy(), np.bincount(expected.ravel(), minlength=256))

    with pywgsl.profile() as measured:
        blur(image, out)
        histogram(out.reshape(-1), counts)
    print(measured)


if __name__ == "__main__":
    main()
