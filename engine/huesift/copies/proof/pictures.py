"""What the frames of one file hold beyond those of another."""

from itertools import chain, zip_longest

import numpy as np
from numpy.typing import NDArray

from huesift.copies.proof.derivation import came_first, derives
from huesift.copies.proof.still import Still
from huesift.copies.proof.surplus import EARLIER, MORE_PIXELS, OWN_PIXELS
from huesift.decode import is_camera_raw, raw_frames
from huesift.decode.picture import RawFrame

Phrases = tuple[str, ...]

#: By whether a file is camera RAW, when either of a pair is. A preview proves nothing, and the RAW file holds more.
_BESIDE_RAW = {True: ("sensor data", EARLIER), False: ("a developed picture",)}


def picture_surplus(first: bytes, second: bytes) -> tuple[Phrases, Phrases]:
    """For each file, what its pixels hold that the other's are not shown to. Frames are read in turn."""
    if any(raw := (is_camera_raw(first), is_camera_raw(second))):
        return _BESIDE_RAW[raw[0]], _BESIDE_RAW[raw[1]]
    pairs = zip_longest(raw_frames(first), raw_frames(second))
    head, following = next(pairs), next(pairs, None)
    if following is None:
        return _of_stills(Still(first, head[0]), Still(second, head[1]))
    for ours, theirs in chain((head, following), pairs):
        if ours is None or theirs is None:
            # A still of an animation's first frame, or a shorter cut, may be what someone wanted.
            return ("another number of frames",), ("another number of frames",)
        if not _equal(ours, theirs) or not _equal_indices(ours, theirs):
            return _own_frames(*head), _own_frames(*head[::-1])
        if ours.duration != theirs.duration:
            return ("other timing",), ("other timing",)
    return (), ()


def _own_frames(first: RawFrame, other: RawFrame) -> Phrases:
    """Of two unequal animations, given their first frames. Lossy ones are nearly always made from GIFs."""
    converted = first.indices is not None and other.indices is None and not other.lossless
    return ("frames of its own", EARLIER) if converted else ("frames of its own",)


def _of_stills(first: Still, second: Still) -> tuple[Phrases, Phrases]:
    is_equal, whole = _equal(first.frame, second.frame), (first.frame.whole, second.frame.whole)
    if is_equal and (whole[0] == whole[1] or first.is_lossless or second.is_lossless):
        return _beyond_equal(first, second), _beyond_equal(second, first)
    if not all(whole):
        return _beside_incomplete(first, second), _beside_incomplete(second, first)
    if first.is_data or second.is_data:
        return ("samples of its own",), ("samples of its own",)
    ours, theirs = derives(first, second), derives(second, first)
    if bool(ours) == bool(theirs):
        return _unproved(first, second), _unproved(second, first)
    return ours, theirs


def _beside_incomplete(still: Still, other: Still) -> Phrases:
    """What a file holds when either is a JPEG that lacks its end. Such a file stands for no other."""
    larger = MORE_PIXELS if still.shape > other.shape else ()
    return OWN_PIXELS + larger + (() if other.frame.whole else ("a part that the other file lacks",))


def _unproved(still: Still, other: Still) -> Phrases:
    """What a file holds beyond another when neither was shown to be made from the other."""
    deeper = ("more bit depth",) if still.frame.bits > max(other.frame.bits, 8) else ()
    transparent = ("transparency",) if still.alpha is not None and other.alpha is None else ()
    return OWN_PIXELS + deeper + transparent + ((EARLIER,) if came_first(still, other) else ())


def _beyond_equal(still: Still, other: Still) -> Phrases:
    """What a file holds beyond another with equal samples."""
    indices = still.frame.indices
    if indices is not None and (still.is_data or other.is_data):
        # In a label map the indices are the data, and the colours only show them.
        labels = other.frame.samples[..., 0] if other.frame.indices is None else other.frame.indices
        if not np.array_equal(indices, labels):
            return ("palette indices of its own",)
    # The lossless file only records what the lossy one decodes to.
    return ("the original encoding",) if other.is_lossless and not still.is_lossless else ()


def _equal_indices(first: RawFrame, second: RawFrame) -> bool:
    """Pages of label maps must agree in their indices. An animation's mean nothing."""
    if first.duration or (first.indices is None and second.indices is None):
        return True
    return first.indices is not None and second.indices is not None and _same(first.indices, second.indices)


def _equal(first: RawFrame, second: RawFrame) -> bool:
    """Whether all samples are equal, an opaque alpha band and gray stored as RGB aside."""
    ours, theirs = first.samples, second.samples
    if (ours.shape[:2], ours.dtype, first.bits) != (theirs.shape[:2], theirs.dtype, second.bits):
        return False
    if first.mode == second.mode:
        return _same(ours, theirs)
    (our_mode, ours), (their_mode, theirs) = _plainest(first), _plainest(second)
    return our_mode == their_mode and _same(ours, theirs)


def _plainest(frame: RawFrame) -> tuple[str, NDArray[np.generic]]:
    mode, samples = frame.mode, frame.samples
    has_alpha = mode in ("LA", "RGBA") and samples.shape[2] == len(mode)
    if has_alpha and (samples[..., -1] == 2**frame.bits - 1).all():
        mode, samples = mode[:-1], samples[..., :-1]
    if mode.startswith("RGB") and all(_same(samples[..., band], samples[..., 2]) for band in (0, 1)):
        mode, samples = "L" + mode[3:], samples[..., 2:]
    return mode, samples


def _same(first: NDArray[np.generic], second: NDArray[np.generic]) -> bool:
    """Equal bit for bit, so that NaN equals itself. It stops at the first row that differs."""
    return first.shape == second.shape and all(
        ours.tobytes() == theirs.tobytes() for ours, theirs in zip(first, second, strict=True)
    )
