"""What was measured on two aligned images. A verdict is decided from this alone."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Evidence:
    """No field depends on which image is the first. Measuring stops once a pair is seen to differ, and the
    later fields then keep their defaults."""

    equal: bool = False  #: the pixels, or for data the stored samples, are exactly equal
    data_images: int = 0  #: how many of the two hold measurements or labels, such as a mask or a depth map

    aligned: bool = False  #: some transform makes the two correlate
    misfit: float = 1.0  #: the share of variance left unexplained, in the tiles that match best
    sticks_out: bool = False  #: each shows some of the scene beyond the other's frame
    freehand: bool = False  #: the frames differ as two shots' could: no fill or other content marks an edit
    nudged: bool = False  #: the frames nearly coincide, and nothing proves that an editor moved them
    parallax: float = 0.0  #: how far parts of the picture stay shifted, in pixels of the study

    matching_tiles: int = 0  #: how many 8x8 tiles of the study show the same thing in both
    hidden_share: float = 0.0  #: of the tiles that match or plainly differ, those that differ
    common_seam: float = 0.0  #: how plainly both have a seam around a solid patch of those tiles
    common_pane: float = 0.0  #: how plainly both have straight seams along one box around those tiles
    covered: bool = False  #: a sticker or another picture lies on one of them
    among_others: int = 0  #: how many of the two show the picture among other content, as a collage does
    incidental: bool = False  #: both are screens, and it is the main picture of neither

    blank: bool = False  #: neither shows anything
    blanks_match: bool = False  #: they are blank in one colour, and share any grain

    resized: bool = False
    frame_edits: tuple[str, ...] = ()  #: "crop", "mirror" and the like
    tone_edits: tuple[str, ...] = ()  #: "gray", "brightness" or "recolour"
    refocused: bool = False  #: one is so much blurrier that every edge differs
    blurred: bool = False  #: one's edges are wider than saving explains, even at the size of the study
    noisy: bool = False  #: one has noise all over that the other lacks
    sharpness_differs: bool = False  #: fine detail is stronger in one than saving explains

    changed_share: float = 0.0  #: of the tiles that show something, those whose luminance differs
    change: str = ""  #: what those tiles look like: "border", "caption", "watermark" or "retouch"
    overlaid: bool = False  #: something was put on one image, rather than each showing its own thing
    colour_patch: bool = False  #: some part has another colour, while the rest has the same

    own_noise: bool = False  #: each has sensor noise that the other lacks
    own_detail: bool = False  #: in what passes for a crop, each has fine detail that the other lacks
    taken_apart: bool = False  #: both have a capture time, and these differ
    squared_error: float = 0.0  #: the mean squared difference in luminance, in 8-bit levels

    pixels: int = 0  #: in the image with the lower resolution
    tiles: int = 0  #: how many 8x8 tiles were compared
    graphic: bool = False  #: they are text or a drawing, not a photo
    template: bool = False  #: what they share is print, an interface or a banner
    rewritten: bool = False  #: where they differ, both hold characters or strokes
    simple: bool = False  #: they show so little that different pictures could match by chance
    illegible: bool = False  #: some print is too small or too coarsely saved to show a changed character

    frames_match: bool = True  #: every later frame or page matches as the first does
    speed_differs: bool = False  #: the frames are shown for other times
