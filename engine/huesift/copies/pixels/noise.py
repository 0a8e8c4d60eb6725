"""How far saving a picture moves its values. Limits on luminance and chroma are multiples of this one figure."""

#: The JPEG quality whose errors are as large as those of a GIF's palette.
GIF_QUALITY = 22
#: The JPEG quality assumed of lossy files that do not state one.
_USUAL_QUALITY = 60
#: Rounding, colour conversion and earlier saves that a file does not record count as this much quantiser step.
_UNRECORDED_STEP = 12
#: The quantiser step of JPEG quality 75, at which the noise is taken to be one level.
_REFERENCE_STEP = 8


def quantiser_step(quality: int) -> float:
    """The step to which libjpeg rounds middling frequencies: 16 at quality 50, and 1 for a lossless file."""
    quality = min(quality or _USUAL_QUALITY, 100)
    return max(16 * (50 / quality if quality < 50 else 2 - quality / 50), 1.0)


def saving_noise(step: float) -> float:
    """The scale of the error, in 8-bit levels, between a picture and its copy saved with this quantiser step."""
    return (step + _UNRECORDED_STEP) / (_REFERENCE_STEP + _UNRECORDED_STEP)
