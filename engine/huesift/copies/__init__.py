"""Finding copies. docs/internals/finding-copies.md follows an image through these modules.

Candidates (`candidates`) whose thumbnails line up (`geometry`) are matches. The pixel check (`checking`, `pixels`)
gives each match a verdict. A `sweep` makes groups of the verdicts, and a `lookup` lists the copies of one image.
"""
