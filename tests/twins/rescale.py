import numpy as np


def rescale(pixels, tops, down, lefts, across):
    rows = np.einsum("yt,ytxb->yxb", down, pixels[tops[:, None] + np.arange(down.shape[1])])
    return np.einsum("xt,yxtb->yxb", across, rows[:, lefts[:, None] + np.arange(across.shape[1])]).clip(
        0, 255
    )
